// Functions whose names are mangled: a method, a template, and an operator.
namespace geo {

struct Box {
  int width, height;
  int area() const {
    return width * height;
  }
  bool operator<(const Box &other) const { return area() < other.area(); }
};

template <typename A, typename B> A larger(A a, B b) { return a < b ? b : a; }

int total(const Box *boxes, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++)
    sum += boxes[i].area();
  return sum;
}

Box largest(const Box &a, const Box &b) { return larger(a, b); }

} // namespace geo
