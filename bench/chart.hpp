// Draws the comparison as SVG: a panel of bars for each workload, each on a scale of its own.
#ifndef BENCH_CHART_HPP
#define BENCH_CHART_HPP

#include <algorithm>
#include <cstdio>
#include <vector>

namespace bench {

struct Bar {
  const char* name;
  double time;
};

struct Panel {
  const char* workload;
  const char* unit;
  // The first is dclib's, and the last memcpy's.
  std::vector<Bar> bars;
};

inline bool draw_chart(const char* path, const std::vector<Panel>& panels) {
  constexpr std::size_t columns = 3;
  constexpr std::size_t width = 290;
  constexpr std::size_t height = 150;
  constexpr double longest = 140;
  std::FILE* file = std::fopen(path, "w");
  if (file == nullptr) {
    return false;
  }
  std::fprintf(file,
               "<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%zu' "
               "font-family='sans-serif' font-size='12'>\n"
               "<rect width='100%%' height='100%%' fill='white'/>\n"
               "<text x='10' y='20' font-size='14'>Time to write a graph and make it usable again "
               "(shorter is better)</text>\n",
               columns * width, 30 + (panels.size() + columns - 1) / columns * height);
  for (std::size_t index = 0; index < panels.size(); ++index) {
    const Panel& panel = panels[index];
    const auto is_faster = [](const Bar& left, const Bar& right) { return left.time < right.time; };
    const double slowest = std::max_element(panel.bars.begin(), panel.bars.end(), is_faster)->time;
    std::fprintf(
        file,
        "<g transform='translate(%zu %zu)'>\n<text y='20' font-weight='bold'>%s, in %s</text>\n",
        10 + index % columns * width, 30 + index / columns * height, panel.workload, panel.unit);
    for (std::size_t row = 0; row < panel.bars.size(); ++row) {
      const Bar& bar = panel.bars[row];
      const char* colour = row == 0                       ? "#d9531e"
                           : row + 1 == panel.bars.size() ? "#c8c8c8"
                                                          : "#6b8cae";
      const double length = std::max(1.0, longest * bar.time / slowest);
      const std::size_t top = 28 + 18 * row;
      std::fprintf(
          file,
          "<text y='%zu'>%s</text><rect x='80' y='%zu' width='%.1f' height='14' fill='%s'/>"
          "<text x='%.1f' y='%zu'>%.*f</text>\n",
          top + 11, bar.name, top, length, colour, 84 + length, top + 11,
          bar.time < 1     ? 3
          : bar.time < 100 ? 1
                           : 0,
          bar.time);
    }
    std::fputs("</g>\n", file);
  }
  std::fputs("</svg>\n", file);
  return std::fclose(file) == 0;
}

}  // namespace bench

#endif
