// Typical uses of Eigen's fixed-size types. Each is a function `(a, b, out)` on arrays of scalars,
// and its name ends in the scalar's type.
#include <Eigen/Geometry>
#include <Eigen/LU>
#include <Eigen/Cholesky>

using namespace Eigen;

#define USE(NAME, T, A, B, OUT, ...)                                  \
  extern "C" void use_##NAME##_##T(const A &a, const B &b, OUT &out) { \
    using Scalar = T;                                                 \
    __VA_ARGS__;                                                      \
  }

template <class T, int N> using Square = Matrix<T, N, N>;
template <class T, int N> using Column = Matrix<T, N, 1>;

#define SIZED(T, N)                                                                     \
  using M##T##N = Square<T, N>;                                                         \
  using V##T##N = Column<T, N>;                                                         \
  USE(product_##N, T, M##T##N, M##T##N, M##T##N, out = a * b)                           \
  USE(transposed_product_##N, T, M##T##N, M##T##N, M##T##N, out = a.transpose() * b)    \
  USE(apply_##N, T, V##T##N, M##T##N, V##T##N, out = b * a)                             \
  USE(rank_one_update_##N, T, V##T##N, V##T##N, M##T##N, out += a * b.transpose())      \
  USE(blend_##N, T, M##T##N, M##T##N, M##T##N, out = a * Scalar(0.25) + b * Scalar(0.75)) \
  USE(normalize_##N, T, V##T##N, V##T##N, V##T##N, out = (a + b).normalized())

#define SMALL(T, N) \
  SIZED(T, N)       \
  USE(inverse_##N, T, M##T##N, M##T##N, M##T##N, out = a.inverse())

#define GEOMETRY(T)                                                                            \
  using Q##T = Quaternion<T>;                                                                  \
  using A##T = Transform<T, 3, Affine>;                                                        \
  using C##T = Square<std::complex<T>, 2>;                                                     \
  USE(cross, T, V##T##3, V##T##3, V##T##3, out = a.cross(b))                                   \
  USE(quaternion_product, T, Q##T, Q##T, Q##T, out = a * b)                                    \
  USE(quaternion_rotate, T, V##T##3, Q##T, V##T##3, out = b * a)                               \
  USE(quaternion_matrix, T, Q##T, Q##T, M##T##3, out = a.toRotationMatrix())                   \
  USE(slerp, T, Q##T, Q##T, Q##T, out = a.slerp(Scalar(0.3), b))                               \
  USE(affine_product, T, A##T, A##T, A##T, out = a * b)                                        \
  USE(affine_inverse, T, A##T, A##T, A##T, out = a.inverse())                                  \
  USE(affine_point, T, V##T##3, A##T, V##T##3, out = b * a)                                    \
  USE(complex_sum, T, C##T, C##T, C##T, out = a * Scalar(0.5) + b.adjoint())

SMALL(float, 2)
SMALL(float, 3)
SMALL(float, 4)
SIZED(float, 6)
SMALL(double, 2)
SMALL(double, 3)
SMALL(double, 4)
GEOMETRY(float)
GEOMETRY(double)
USE(cholesky_solve, float, Vfloat4, Mfloat4, Vfloat4, out = (b * b.transpose() + Mfloat4::Identity()).llt().solve(a))
USE(lu_solve, double, Vdouble3, Mdouble3, Vdouble3, out = b.partialPivLu().solve(a))
