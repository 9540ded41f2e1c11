// printf and its kin. A kernel only records each call, and the loader formats it on the host.
#ifndef HPVM_DCLIB_DETAIL_LIBRARY_PRINTING_HPP
#define HPVM_DCLIB_DETAIL_LIBRARY_PRINTING_HPP

#include "define.hpp"
#include "hpvm_dclib/detail/status.h"

#ifdef HPVM_DC_BUILDS_KERNELS

extern "C" __attribute__((const)) hpvm_dc_status* hpvm_dc_own_status();

// A FILE* is one of these numbers.
extern const unsigned long hpvm_dc_stdout __asm__("stdout");
extern const unsigned long hpvm_dc_stderr __asm__("stderr");
const unsigned long hpvm_dc_stdout = HPVM_DC_STDOUT;
const unsigned long hpvm_dc_stderr = HPVM_DC_STDERR;

// Without `words` it only counts them.
struct hpvm_dc_record {
  unsigned long* words;
  unsigned long count;

  __attribute__((always_inline)) void add(unsigned long word) {
    if (words != nullptr) {
      words[count] = word;
    }
    ++count;
  }

  __attribute__((always_inline)) void add_text(const char* text, unsigned long limit) {
    unsigned long word = 0;
    for (unsigned long at = 0; at < limit && text[at] != 0; ++at) {
      word |= static_cast<unsigned long>(static_cast<unsigned char>(text[at])) << (at % 8 * 8);
      if (at % 8 == 7) {
        add(word);
        word = 0;
      }
    }
    add(word);
  }

  // A missing argument is zero.
  __attribute__((always_inline)) void add_arguments(const char* format,
                                                    const unsigned long* arguments,
                                                    unsigned long given) {
    const unsigned long unlimited = ~0UL;
    unsigned long precision = unlimited;
    unsigned long taken = 0;
    for (bool is_inside = false; *format != 0; ++format) {
      const char c = *format;
      const char letter = static_cast<char>(c | ' ');
      const bool is_length = letter == 'l' || c == 'h' || c == 'z' || c == 'j' || c == 't';
      if (c == '%' || !is_inside) {
        is_inside = c == '%' && !is_inside;
        precision = unlimited;
      } else if (c == '.') {
        precision = 0;
      } else if (c >= '0' && c <= '9' && precision != unlimited) {
        precision = precision * 10 + static_cast<unsigned long>(c - '0');
      } else if (c == '*' || (letter >= 'a' && letter <= 'z' && !is_length)) {
        const unsigned long argument = taken < given ? arguments[taken++] : 0;
        if (c == 's') {
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          add_text(argument == 0 ? "(null)" : reinterpret_cast<const char*>(argument), precision);
        } else {
          add(argument);
        }
        precision = precision == unlimited ? unlimited
                                           : static_cast<unsigned long>(static_cast<int>(argument));
        is_inside = c == '*';
      }
    }
  }
};

// The tool turns each printf into this.
extern "C" __attribute__((noinline)) void hpvm_dc_print(unsigned long stream, const char* format,
                                                        const unsigned long* arguments,
                                                        unsigned long given) {
  hpvm_dc_status* const status = hpvm_dc_own_status();
  auto* const all = reinterpret_cast<unsigned long*>(status + 1);
  for (hpvm_dc_record record = {nullptr, 0};; record.count = 0) {
    record.add(stream);
    record.add_text(format, ~0UL);
    record.add_arguments(format, arguments, given);
    if (record.words != nullptr) {
      return;
    }
    // Testing first keeps the count from wrapping around.
    unsigned long first = HPVM_DC_PRINT_WORDS;
    if (record.count < first && __atomic_load_n(&status->printed_words, __ATOMIC_RELAXED) < first) {
      first = __atomic_fetch_add(&status->printed_words, static_cast<unsigned>(record.count),
                                 __ATOMIC_RELAXED);
    }
    if (first + record.count > HPVM_DC_PRINT_WORDS) {
      if (first < HPVM_DC_PRINT_WORDS) {
        all[first] = 0;
      }
      __atomic_fetch_add(&status->lost_prints, 1, __ATOMIC_RELAXED);
      return;
    }
    record.words = all + first;
  }
}

// These take a text or a character as a word.
inline int hpvm_dc_print_one(unsigned long stream, const char* format, unsigned long argument) {
  hpvm_dc_print(stream, format, &argument, 1);
  return 0;
}
HPVM_DC_DEFINE(int, puts, const char* text) {
  return hpvm_dc_print_one(HPVM_DC_STDOUT, "%s\n", reinterpret_cast<unsigned long>(text));
}
HPVM_DC_DEFINE(int, fputs, const char* text, void* stream) {
  return hpvm_dc_print_one(reinterpret_cast<unsigned long>(stream), "%s",
                           reinterpret_cast<unsigned long>(text));
}
HPVM_DC_DEFINE(int, fputc, int c, void* stream) {
  return c + hpvm_dc_print_one(reinterpret_cast<unsigned long>(stream), "%c",
                               static_cast<unsigned long>(c));
}
HPVM_DC_DEFINE(int, putc, int c, void* stream) { return hpvm_dc_fputc(c, stream); }
HPVM_DC_DEFINE(int, putchar, int c) {
  return c + hpvm_dc_print_one(HPVM_DC_STDOUT, "%c", static_cast<unsigned long>(c));
}
HPVM_DC_DEFINE(int, fflush, void*) { return 0; }

#endif
#endif
