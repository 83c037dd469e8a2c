// kernel: type=double a=2 b=0 out=9 chain=1
// Applies a plane rotation to two rows of a matrix, and scales the third.

void kernel(const double *restrict a, const double *restrict b, double *restrict out) {
  (void)b;
  for (int i = 0; i < 3; i++) {
    double x = out[i], y = out[3 + i];
    out[i] = a[0] * x + a[1] * y;
    out[3 + i] = a[0] * y - a[1] * x;
    out[6 + i] *= a[0];
  }
}
