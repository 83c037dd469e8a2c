// kernel: type=float a=6 b=1 out=6 chain=1
// One step of a filter in transposed form, whose state moves down by one.

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  for (int i = 0; i < 5; i++) out[i] = out[i + 1] + a[i] * b[0];
  out[5] = a[5] * b[0];
}
