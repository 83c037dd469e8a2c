/* It prints its one number, whatever the format says. */
int printf(const char *format, ...);
