// kernel: type=float a=960 b=1 out=960
// Scales a matrix, which needs no unrolling.

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  for (int i = 0; i < 24; i++)
    for (int j = 0; j < 40; j++) out[40 * i + j] = a[40 * i + j] * b[0];
}
