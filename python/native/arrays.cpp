#include "arrays.h"

#include <algorithm>
#include <cstring>

#include "base/dtype.h"
#include "base/shape.h"

namespace tercel::python {
namespace {

constexpr std::array all_dtypes{DType::f32, DType::f16,  DType::u8,     DType::i8,  DType::u16,
                                DType::i16, DType::u32,  DType::i32,    DType::u64, DType::i64,
                                DType::f64, DType::bf16, DType::boolean};

nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::boolean             ? Code::Bool
                    : dtype == DType::bf16              ? Code::Bfloat
                    : is_float(dtype)                   ? Code::Float
                    : to_string(dtype).starts_with('u') ? Code::UInt
                                                        : Code::Int;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

Shape shape_of(const nb::ndarray<nb::ro, nb::c_contig>& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

}  // namespace

Borrowed borrow_array(nb::handle object) {
  Borrowed borrowed;
  auto& [view, array] = borrowed;
  if (!nb::try_cast(object, array, false)) {
    // NumPy's bfloat16 is an extension, which it cannot export.
    const auto name = nb::cast<std::string>(object.attr("dtype").attr("__str__")());
    if (name != "bfloat16")
      fail(ErrorKind::unsupported, "an array of {} is not supported; convert it", name);
    borrowed = borrow_array(object.attr("view")("uint16"));
    view.dtype = DType::bf16;
    return borrowed;
  }
  const auto* dtype = std::ranges::find(all_dtypes, array.dtype(), to_dlpack);
  if (dtype == all_dtypes.end())
    fail(ErrorKind::unsupported, "complex and 8-bit floats are not supported; convert them");
  const bool is_on_gpu = array.device_type() == nb::device::cuda::value ||
                         array.device_type() == nb::device::cuda_managed::value;
  view = {array.data(), *dtype, shape_of(array), is_on_gpu ? Memory::device : Memory::host};
  return borrowed;
}

std::optional<Borrowed> borrow_if_ready(nb::handle object, DType dtype) {
  Borrowed borrowed;
  auto& [view, array] = borrowed;
  if (std::string_view(Py_TYPE(object.ptr())->tp_name) != "numpy.ndarray" ||
      !nb::try_cast(object, array, false) || array.dtype() != to_dlpack(dtype) ||
      reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() != 0) {
    return std::nullopt;
  }
  view = {array.data(), dtype, shape_of(array)};
  return borrowed;
}

nb::object share_as_array(const TensorView& view, nb::handle owner) {
  if (view.dtype == DType::bf16) {
    const nb::object bfloat16 = nb::module_::import_("ml_dtypes").attr("bfloat16");
    return share_as_array({view.data, DType::u16, view.shape}, owner).attr("view")(bfloat16);
  }
  const std::vector<std::size_t> shape(view.shape.begin(), view.shape.end());
  return nb::ndarray<nb::numpy>(const_cast<void*>(view.data), shape.size(), shape.data(), owner,
                                nullptr, to_dlpack(view.dtype))
      .cast();
}

nb::object copy_to_array(const TensorView& view) {
  const Index size = byte_size(view);
  auto bytes = std::make_unique_for_overwrite<std::byte[]>(size);
  if (size > 0) std::memcpy(bytes.get(), view.data, size);
  const TensorView copy{bytes.get(), view.dtype, view.shape};
  return share_as_array(copy, own(std::move(bytes)));
}

Index byte_size(const TensorView& view) { return element_count(view.shape) * size_of(view.dtype); }

DType dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(all_dtypes, name, [](DType it) { return to_string(it); });
  if (found == all_dtypes.end()) fail("{} is not among tercel's types", name);
  return *found;
}

ImageView view_of(const Pixels& pixels) {
  return {pixels.data(), static_cast<int>(pixels.shape(1)), static_cast<int>(pixels.shape(0)),
          3 * pixels.shape(1)};
}

nb::object image_to_array(Image image) {
  auto kept = std::make_unique<Image>(std::move(image));
  const TensorView view{kept->row(0), DType::u8, {kept->height(), kept->width(), 3}};
  return share_as_array(view, own(std::move(kept)));
}

}  // namespace tercel::python
