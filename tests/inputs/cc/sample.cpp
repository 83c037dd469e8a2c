// Classes, exceptions, static constructors and a coroutine. It includes nothing, so every target
// takes it.
namespace std {
template <class Result, class...> struct coroutine_traits {
    using promise_type = typename Result::promise_type;
};
template <class Promise = void> struct coroutine_handle {
    void *frame;
    static coroutine_handle from_address(void *frame) noexcept { return {frame}; }
    void *address() const noexcept { return frame; }
};
} // namespace std

struct Pause {
    bool await_ready() noexcept { return false; }
    template <class Handle> void await_suspend(Handle) noexcept {}
    void await_resume() noexcept {}
};

struct Squares {
    struct promise_type {
        int value;
        Squares get_return_object() { return {this}; }
        Pause initial_suspend() { return {}; }
        Pause final_suspend() noexcept { return {}; }
        Pause yield_value(int next) { return value = next, Pause(); }
        void return_void() {}
        void unhandled_exception() {}
    };
    promise_type *promise;
    void *frame() { return __builtin_coro_promise(promise, alignof(promise_type), true); }
    int next() { return __builtin_coro_resume(frame()), promise->value; }
    ~Squares() { __builtin_coro_destroy(frame()); }
};

Squares squares() {
    for (int i = 1;; i++) co_yield i * i;
}

struct Shape {
    virtual ~Shape() {}
    virtual int area() const = 0;
    virtual int corners() const { return 0; }
};
template <int Sides> struct Polygon : Shape {
    int side;
    explicit Polygon(int side) : side(side) {}
    int area() const override { return Sides * side * side / 4; }
    int corners() const override { return Sides; }
};

struct Tally {
    int count;
    Tally() : count(squares().next()) {}
    ~Tally() { *(volatile int *)&count = 0; }
};
Tally tally;
#if defined __linux__
thread_local Tally own;
#else
Tally own;
#endif

__attribute__((noinline)) Shape *make(int side) {
#if __cpp_exceptions
    if (side < 0) throw side;
#endif
    return side & 1 ? (Shape *)new Polygon<4>(side) : new Polygon<6>(side);
}

int measure(int side) {
    Tally guard;
#if __cpp_exceptions
    try {
#endif
        Shape *shape = make(side);
        int area = shape->area();
        delete shape;
        return area;
#if __cpp_exceptions
    } catch (int refused) {
        return refused;
    }
#endif
}

int main(int count, char **) {
    Squares all = squares();
    int sum = own.count + tally.count + measure(-count);
    for (int i = 0; i < 4; i++) sum += measure(all.next());
    // The areas are 1, 24, 81 and 384.
    return sum != 491;
}
