// kernel: type=float a=812 b=4 out=812
// Many quaternions, each times one more.

int count = 203;  // not const, so no compiler knows it

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  for (int i = 0, n = count; i < n; i++, a += 4, out += 4) {
    out[0] = a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1];
    out[1] = a[3] * b[1] - a[0] * b[2] + a[1] * b[3] + a[2] * b[0];
    out[2] = a[3] * b[2] + a[0] * b[1] - a[1] * b[0] + a[2] * b[3];
    out[3] = a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2];
  }
}
