#include "cpu/walk.h"

namespace tercel::cpu {

std::vector<Layout> Walk::with_long_runs(std::vector<Layout> layouts) {
  const Shape shape = layouts[0].shape;
  if (shape.size() < 2 || shape.back() > 3 || shape.rbegin()[1] < 32) return layouts;
  for (Layout& layout : layouts) {
    std::swap(layout.shape.back(), layout.shape.rbegin()[1]);
    std::swap(layout.strides.back(), layout.strides.rbegin()[1]);
  }
  return layouts;
}

Extent Walk::first_block(Range positions) const {
  const Shape& shape = layouts_[0].shape;
  const Index length = shape.back();
  const Index column = positions.begin % length;
  if (column > 0 || positions.size() < length || shape.size() == 1)
    return {1, std::min(length - column, positions.size())};
  const Index rows = shape.rbegin()[1];
  return {std::min(rows - positions.begin / length % rows, positions.size() / length), length};
}

Walk::Starts Walk::starts_at(Index position) const {
  Starts starts{};
  for (std::size_t i = 0; i < layouts_.size(); ++i)
    starts[i] = offset_at(layouts_[i], layouts_[i].rank(), position);
  return starts;
}

template <class Wide>
void Run::read(Wide* to) const {
  visit_dtype(dtype, [&]<class T>(T) {
    const auto* from = reinterpret_cast<const T*>(data);
    const Index step = stride;  // A copy is known not to change when the output does.
    for (Wide& element : std::span(to, count)) element = convert<Wide>(*from), from += step;
  });
}

template <class Wide>
void Run::write(const Wide* from) const {
  visit_dtype(dtype, [&]<class T>(T) {
    auto* to = reinterpret_cast<T*>(data);
    const Index step = stride;
    for (const Wide element : std::span(from, count)) *to = convert<T>(element), to += step;
  });
}

template void Run::read(Index*) const;
template void Run::read(double*) const;
template void Run::write(const Index*) const;
template void Run::write(const double*) const;

}  // namespace tercel::cpu
