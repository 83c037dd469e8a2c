// kernel: type=float a=609 b=609 out=609
// Cross products of packed 3-D vectors.

int count = 203;  // not const, so no compiler knows it

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  for (int i = 0, n = count; i < n; i++)
    for (int r = 0; r < 3; r++) {
      int s = 3 * i + (r + 1) % 3, t = 3 * i + (r + 2) % 3;
      out[3 * i + r] = a[s] * b[t] - a[t] * b[s];
    }
}
