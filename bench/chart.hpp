// Draws the comparison as SVG: for each workload and measure, the speed beside cereal's.
#ifndef BENCH_CHART_HPP
#define BENCH_CHART_HPP

#include <algorithm>
#include <array>

#include "table.hpp"

namespace bench {

// How many times faster than cereal dclib is, and the fastest other library, if there is one.
struct Speeds {
  double own = 0;
  double peer = 0;
  const char* peer_name = nullptr;
};

struct ChartRow {
  const char* workload;
  std::array<Speeds, 3> measures;
};

// A bar starts at cereal's line, and each doubling adds the same length.
inline void draw_bar(std::FILE* file, double line, double top, double speed, const char* colour,
                     const std::string& name) {
  const double length = std::clamp(22 * std::log2(speed), -90.0, 110.0);
  std::fprintf(file,
               "<rect x='%.1f' y='%.0f' width='%.1f' height='13' fill='%s'/>"
               "<text x='%.1f' y='%.0f'>%s %s</text>\n",
               line + std::min(length, 0.0), top, std::max(std::abs(length), 1.0), colour,
               line + std::max(length, 0.0) + 4, top + 11, figure(speed).c_str(), name.c_str());
}

inline bool draw_chart(const char* path, const std::vector<ChartRow>& rows) {
  constexpr std::array titles = {"usable in place", "validated", "restored"};
  constexpr double first_top = 78;
  constexpr double row_height = 36;
  const double bottom = first_top + row_height * static_cast<double>(rows.size());
  std::FILE* file = std::fopen(path, "w");
  if (file == nullptr) {
    return false;
  }
  std::fprintf(file,
               "<svg xmlns='http://www.w3.org/2000/svg' width='880' height='%.0f' "
               "font-family='sans-serif' font-size='12'>\n"
               "<rect width='100%%' height='100%%' fill='white'/>\n"
               "<text x='10' y='20' font-size='14'>Times faster than cereal, from objects to bytes "
               "and back. A bar to the left of a line is slower than cereal.</text>\n"
               "<text x='10' y='40'>dclib is <tspan fill='#1f6fb2'>blue</tspan> where it is the "
               "fastest, and <tspan fill='#d9381e'>red</tspan> where it loses. Grey is the fastest "
               "other library that does the same job.</text>\n",
               bottom + 4);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const double top = first_top + row_height * static_cast<double>(index);
    std::fprintf(file,
                 "<rect y='%.0f' width='100%%' height='%.0f' fill='%s'/>"
                 "<text x='10' y='%.0f' font-weight='bold'>%s</text>\n",
                 top - 4, row_height, index % 2 == 0 ? "#f3f3f3" : "white", top + 18,
                 rows[index].workload);
  }
  for (std::size_t column = 0; column < titles.size(); ++column) {
    const double line = 175 + 255 * static_cast<double>(column);
    std::fprintf(file,
                 "<text x='%.0f' y='66' text-anchor='middle' font-weight='bold'>%s</text>"
                 "<path d='M%.0f 72V%.0f' stroke='#555'/>\n",
                 line, titles.at(column), line, bottom - 4);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const Speeds& speeds = rows[index].measures.at(column);
      const double top = first_top + row_height * static_cast<double>(index);
      const bool loses = speeds.own < std::max(1.0, speeds.peer);
      if (speeds.own > 0 && std::isfinite(speeds.own)) {
        draw_bar(file, line, speeds.peer_name == nullptr ? top + 7 : top, speeds.own,
                 loses ? "#d9381e" : "#1f6fb2", "dclib");
      }
      if (speeds.peer_name != nullptr) {
        draw_bar(file, line, top + 15, speeds.peer, "#b0b0b0", speeds.peer_name);
      }
    }
  }
  std::fputs("</svg>\n", file);
  return std::fclose(file) == 0;
}

}  // namespace bench

#endif
