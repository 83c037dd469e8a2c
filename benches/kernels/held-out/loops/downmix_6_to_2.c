// kernel: type=float a=1218 b=3 out=406
// Mixes six interleaved channels down to two.

int count = 203;  // not const, so no compiler knows it

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  for (int i = 0, n = count; i < n; i++)
    for (int side = 0; side < 2; side++)
      out[2 * i + side] = a[6 * i + side] * b[0] + a[6 * i + 2] * b[1] + a[6 * i + 4 + side] * b[2];
}
