#include <R_ext/Rdynload.h>

void R_init_hal_extendr(DllInfo *dll);
void register_extendr_panic_hook(void);

/* The hook keeps a panic off the console. The bindings return it as an error. */
void R_init_hal(DllInfo *dll) {
  register_extendr_panic_hook();
  R_init_hal_extendr(dll);
}
