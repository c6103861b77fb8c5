// The Hungarian method: rows join one at a time, each by the cheapest chain of swaps.

#include "vision/matching.h"

#include <algorithm>
#include <limits>

namespace tercel {

std::vector<int> best_matching(std::span<const float> gains, int rows, int columns) {
  constexpr double far = std::numeric_limits<double>::infinity();
  // Columns past the last stand for no partner. One more holds the row that is joining.
  const int width = std::max(rows, columns);
  const int entrance = width;
  const auto gain = [&](int row, int column) {
    return column < columns ? std::max(0.0F, gains[row * columns + column]) : 0;
  };
  std::vector<double> row_price(rows);
  std::vector<double> column_price(width + 1);
  std::vector<int> owner(width + 1, -1);
  std::vector<int> reached_from(width);

  for (int joining = 0; joining < rows; ++joining) {
    std::vector<double> slack(width, far);
    std::vector<char> is_visited(width + 1);
    owner[entrance] = joining;
    int column = entrance;
    while (owner[column] >= 0) {
      is_visited[column] = 1;
      const int row = owner[column];
      int nearest = -1;
      for (int c = 0; c < width; ++c) {
        if (is_visited[c] != 0) continue;
        const double cost = -gain(row, c) - row_price[row] - column_price[c];
        if (cost < slack[c]) slack[c] = cost, reached_from[c] = column;
        // Most pairs do not overlap at all. Among such ties, a free column ends the search.
        if (nearest < 0 || slack[c] < slack[nearest] ||
            (slack[c] == slack[nearest] && owner[c] < 0)) {
          nearest = c;
        }
      }
      const double step = slack[nearest];
      for (int c = 0; c <= width; ++c) {
        if (is_visited[c] != 0) {
          row_price[owner[c]] += step;
          column_price[c] -= step;
        } else {
          slack[c] -= step;
        }
      }
      column = nearest;
    }
    for (; column != entrance; column = reached_from[column]) {
      owner[column] = owner[reached_from[column]];
    }
  }

  std::vector<int> partners(rows, -1);
  for (int c = 0; c < columns; ++c) {
    if (owner[c] >= 0 && gain(owner[c], c) > 0) partners[owner[c]] = c;
  }
  return partners;
}

}  // namespace tercel
