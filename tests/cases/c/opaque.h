/* What opaque.c sees of the struct that opaque.part.c defines. */
#ifndef HPVM_TEST_OPAQUE_H
#define HPVM_TEST_OPAQUE_H

#include <hpvm_dclib.h>

typedef struct counter counter;

counter* counter_new(const char* name);
const char* counter_name(const counter* own);

#endif
