#include <stddef.h>

#include <R_ext/Rdynload.h>
#include <R_ext/Utils.h>

void R_init_hal_extendr(DllInfo *dll);
void register_extendr_panic_hook(void);

/* An interrupt jumps out of the function that looks for it, so that one can't be in Rust. */
static const R_CMethodDef in_c[] = {
  {"c_check_interrupt", (DL_FUNC) &R_CheckUserInterrupt, 0, NULL},
  {NULL, NULL, 0, NULL}
};

/* The hook keeps a panic off the console. The bindings return it as an error. */
void R_init_hal(DllInfo *dll) {
  register_extendr_panic_hook();
  R_registerRoutines(dll, in_c, NULL, NULL, NULL);
  R_init_hal_extendr(dll);
}
