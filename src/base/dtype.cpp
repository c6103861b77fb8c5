#include "base/dtype.h"

#include "base/error.h"
#include "base/narrow_type.h"

namespace tercel {

Index size_of(DType dtype) {
  return visit_dtype(dtype, [](auto zero) { return Index{sizeof(zero)}; });
}

std::string_view to_string(DType dtype) {
  switch (dtype) {
    case DType::f32: return "float32";
    case DType::u8: return "uint8";
    case DType::i8: return "int8";
    case DType::u16: return "uint16";
    case DType::i16: return "int16";
    case DType::i32: return "int32";
    case DType::i64: return "int64";
    case DType::boolean: return "bool";
    case DType::f16: return "float16";
    case DType::f64: return "float64";
    case DType::u32: return "uint32";
    case DType::u64: return "uint64";
    case DType::bf16: return "bfloat16";
  }
  return "unknown";
}

DType dtype_numbered(Index number) {
  if ((number >= 1 && number <= 13 && number != 8) || number == 16) {
    return static_cast<DType>(number);
  }
  if (NarrowType::numbered(number) != nullptr) {
    fail(ErrorKind::unsupported,
         "the element type {} (a float of up to 8 bits, or an integer of under 8) is not supported "
         "here, but only for weights, QuantizeLinear and Cast",
         number);
  }
  const char* kind = number == 8                    ? "strings"
                     : number == 14 || number == 15 ? "complex numbers"
                     : number > 16                  ? "unknown"
                                                    : "undefined";
  fail(ErrorKind::unsupported,
       "the element type {} ({}) is not supported; use bool, integers or floats of 16 bits and up",
       number, kind);
}

}  // namespace tercel
