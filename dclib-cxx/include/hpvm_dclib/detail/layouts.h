/* Offsets and sizes inside the standard library's types. format/src/containers has their meanings,
   and writes this file: BLESS=1 ./build.sh test unit c_header */
#ifndef HPVM_DCLIB_DETAIL_LAYOUTS_H
#define HPVM_DCLIB_DETAIL_LAYOUTS_H

#define HPVM_DC_VECTOR_FIRST 0U
#define HPVM_DC_VECTOR_END 8U
#define HPVM_DC_VECTOR_STORAGE_END 16U
#define HPVM_DC_STRING_LENGTH 8U
#define HPVM_DC_GNU_STRING_TEXT 0U
#define HPVM_DC_GNU_STRING_SHORT_TEXT 16U
#define HPVM_DC_GNU_STRING_SHORT_BYTES 16U
#define HPVM_DC_LLVM_STRING_ROOM 0U
#define HPVM_DC_LLVM_STRING_IS_LONG 1U
#define HPVM_DC_LLVM_STRING_TEXT 16U
#define HPVM_DC_LLVM_STRING_SHORT_BYTES 23U
#define HPVM_DC_LLVM_STRING_SIZE 24U
#define HPVM_DC_SHARED_CONTROL 8U
#define HPVM_DC_CONTROL_OWNERS 8U
#define HPVM_DC_CONTROL_SIZE 32U

#endif
