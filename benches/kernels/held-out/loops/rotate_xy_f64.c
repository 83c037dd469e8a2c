// kernel: type=double a=406 b=4 out=406 overlap=1
// Rotates and moves 2-D points, without `restrict`.

int count = 203;  // not const, so no compiler knows it

void kernel(const double *a, const double *b, double *out) {
  double cosine = b[0], sine = b[1], dx = b[2], dy = b[3];
  for (int i = 0, n = count; i < n; i++) {
    double x = a[2 * i], y = a[2 * i + 1];
    out[2 * i] = x * cosine - y * sine + dx;
    out[2 * i + 1] = x * sine + y * cosine + dy;
  }
}
