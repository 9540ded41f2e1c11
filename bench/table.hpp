// Tables in Markdown, as docs/performance.md has them.
#ifndef BENCH_TABLE_HPP
#define BENCH_TABLE_HPP

#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

namespace bench {

using Cells = std::vector<std::string>;

// Two or three digits. What has not been measured is not finite, or zero.
inline std::string figure(double number) {
  if (!std::isfinite(number) || number == 0) {
    return "-";
  }
  const double size = std::abs(number);
  char text[32];
  std::snprintf(text, sizeof text, "%.*f",
                size < 0.1  ? 3
                : size < 2  ? 2
                : size < 20 ? 1
                            : 0,
                number);
  return text;
}

inline void print_row(const Cells& cells) {
  for (const std::string& cell : cells) {
    std::printf("| %s ", cell.c_str());
  }
  std::puts("|");
  std::fflush(stdout);
}

inline void print_head(const char* title, const Cells& cells) {
  std::printf("\n%s\n\n", title);
  print_row(cells);
  print_row(Cells(cells.size(), "---"));
}

}  // namespace bench

#endif
