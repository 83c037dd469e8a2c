// Whatever ties the parts of a C++ file together: comdats, exceptions, static constructors and TLS.
#include <cstdio>
#include <exception>
#include <typeinfo>

volatile unsigned sink[8];
template <int N> __attribute__((noinline)) unsigned fill(unsigned x) {
#pragma clang loop unroll(full)
  for (int i = 1; i < 40; ++i)
    if (x & (i + N)) sink[i % 8] += x * i; else x += sink[i % 7] >> 1;
  if constexpr (N > 0) return fill<N - 1>(x);
  return x;
}

struct Noisy {
  int id;
  explicit Noisy(int id) : id(id) { std::printf("make %d\n", id); }
  ~Noisy() { std::printf("end %d\n", id); }
};
static Noisy first(1);
inline Noisy second(2);
template <typename T> struct Holder { static Noisy member; };
template <typename T> Noisy Holder<T>::member(sizeof(T));
thread_local Noisy per_thread(5);
inline int &calls() { static int count = first.id + 10; return count; }

namespace shapes {
struct Shape { virtual ~Shape() = default; virtual int area() const = 0; };
struct Named { virtual const char *name() const { return "named"; } };
struct Square : Named, Shape {
  int side;
  explicit Square(int side) : side(side) {}
  int area() const override { return side * side + calls()++; }
};
}
namespace {
struct Fault : std::exception { const char *what() const noexcept override { return "fault"; } };
}

__attribute__((noinline)) int measure(const shapes::Square &square) {
  Noisy guard(6);
  int area = square.area();
  if (area > 20) throw Fault();
  return area + fill<12>(area);
}

int main(int argc, char **) {
  shapes::Shape *shape = new shapes::Square(argc + 1);
  auto *square = dynamic_cast<shapes::Square *>(shape);
  std::printf("%d %s %s\n", measure(*square), square->name(), typeid(*shape).name());
  try {
    auto grow = [&](int by) { square->side += by; return measure(*square); };
    grow(per_thread.id);
  } catch (const std::exception &fault) {
    std::printf("%s %d\n", fault.what(), Holder<int>::member.id + second.id);
  }
  delete shape;
}
