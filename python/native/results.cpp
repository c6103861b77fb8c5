#include "results.h"

#include <bit>

#include "arrays.h"
#include "base/dtype.h"
#include "vision/results.h"

namespace tercel::python {
namespace {

template <class T>
nb::object array_of(std::vector<T> values, Shape shape) {
  values.reserve(1);  // Even an empty array needs an address.
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const TensorView view{owned->data(), dtype_of<T>(), std::move(shape)};
  return share_as_array(view, own(std::move(owned)));
}

template <class T>
std::vector<T> values_of(nb::handle array) {
  const auto dense = nb::cast<nb::ndarray<const T, nb::c_contig, nb::device::cpu>>(array);
  return {dense.data(), dense.data() + dense.size()};
}

// Each kind of entry, to Python and back.

nb::object to_entry(float value) { return nb::float_(value); }
nb::object to_entry(int value) { return nb::int_(value); }
nb::object to_entry(const std::string& value) { return to_str(value); }
nb::object to_entry(const Box& it) { return nb::make_tuple(it.x1, it.y1, it.x2, it.y2); }
nb::object to_entry(const Point& it) { return nb::make_tuple(it.x, it.y); }
nb::object to_entry(const Keypoint& it) { return nb::make_tuple(it.x, it.y, it.score); }
nb::object to_entry(Result& it) { return columns_of(std::move(it)); }

template <class T>
nb::object to_entry(Patch<T>& it) {
  return nb::make_tuple(it.left, it.top, array_of(std::move(it.values), {it.height, it.width}));
}

template <std::ranges::range Items>
  requires(!std::is_same_v<Items, std::string>)
nb::object to_entry(Items& items) {
  nb::list entries;
  for (auto& item : items) entries.append(to_entry(item));
  return entries;
}

void from_entry(nb::handle entry, float& value) { value = nb::cast<float>(entry); }
void from_entry(nb::handle entry, int& value) { value = nb::cast<int>(entry); }
void from_entry(nb::handle entry, std::string& value) { value = nb::cast<std::string>(entry); }
void from_entry(nb::handle entry, Result& it) { it = result_from(nb::cast<nb::dict>(entry)); }
void from_entry(nb::handle entry, Box& it) {
  it = std::bit_cast<Box>(nb::cast<std::array<float, 4>>(entry));
}
void from_entry(nb::handle entry, Keypoint& it) {
  it = std::bit_cast<Keypoint>(nb::cast<std::array<float, 3>>(entry));
}
void from_entry(nb::handle entry, Quad& it) {
  it = std::bit_cast<Quad>(nb::cast<std::array<std::array<float, 2>, 4>>(entry));
}

template <class T>
void from_entry(nb::handle entry, Patch<T>& it) {
  const auto [left, top, array] = nb::cast<std::tuple<int, int, nb::object>>(entry);
  const auto [height, width] = nb::cast<std::pair<int, int>>(array.attr("shape"));
  it = {left, top, width, height, values_of<T>(array)};
}

template <class T>
void from_entry(nb::handle entries, std::vector<T>& items) {
  for (const nb::handle entry : entries) from_entry(entry, items.emplace_back());
}

}  // namespace

nb::dict columns_of(Result result) {
  nb::dict columns;
  columns["task"] = name_of(result.task);
  columns["width"] = result.width;
  columns["height"] = result.height;
  columns["map"] = to_entry(result.map);
  for_each_column([&](const char* name, auto column) { columns[name] = to_entry(result.*column); });
  return columns;
}

Result result_from(const nb::dict& columns) {
  Result result{task_named(nb::cast<std::string>(columns["task"]))};
  from_entry(columns["width"], result.width);
  from_entry(columns["height"], result.height);
  from_entry(columns["map"], result.map);
  for_each_column(
      [&](const char* name, auto column) { from_entry(columns[name], result.*column); });
  check_columns(result);
  return result;
}

}  // namespace tercel::python
