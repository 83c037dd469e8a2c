// kernel: type=float a=812 b=812 out=812
// Products of many pairs of 2x2 matrices.

int count = 203;  // not const, so no compiler knows it

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  for (int i = 0, n = count; i < n; i++)
    for (int r = 0; r < 2; r++)
      for (int c = 0; c < 2; c++)
        out[4 * i + 2 * r + c] = a[4 * i + 2 * r] * b[4 * i + c] + a[4 * i + 2 * r + 1] * b[4 * i + 2 + c];
}
