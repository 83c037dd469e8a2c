/* Runs `faults/firmware.c`, `weak.c`, `hf.c` and `topasm.c` on a Cortex-M4 under qemu-user. */
volatile unsigned ticks;
int has_hook(void), one(void);
unsigned fpu_status(void);
void dispatch(int);
float add(float, float), gain(float);

static int check(void) {
    ticks = 7;
    dispatch(0);
    ticks = 0;
    dispatch(1);
    if (ticks != 7) return 1;
    if (has_hook()) return 2;
    if (gain(add(1.5f, 2.5f)) != 6.0f) return 3;
    fpu_status();
    return one() == 1 ? 42 : 4;
}

/* It ends through Linux's system call `exit`, which qemu-user provides. */
void _start(void) {
    __asm__ volatile("mov r0, %0\n movs r7, #1\n svc 0" : : "r"(check()) : "r0");
}
