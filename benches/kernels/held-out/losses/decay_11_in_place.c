// kernel: type=float a=11 b=1 out=11 chain=1
// Moves eleven numbers towards their goals.

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  for (int i = 0; i < 11; i++) out[i] += (a[i] - out[i]) * b[0];
}
