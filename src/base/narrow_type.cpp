#include "base/narrow_type.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

namespace tercel {

const NarrowType* NarrowType::numbered(Index number) {
  using enum Kind;
  static constexpr auto all = std::to_array<NarrowType>({
      {17, 8, nan_at_top, -448, 448, 3, 7},         // FLOAT8E4M3FN
      {18, 8, nan_at_zero, -240, 240, 3, 8},        // FLOAT8E4M3FNUZ
      {19, 8, ieee, -57344, 57344, 2, 15},          // FLOAT8E5M2
      {20, 8, nan_at_zero, -57344, 57344, 2, 16},   // FLOAT8E5M2FNUZ
      {21, 4, unsigned_integer, 0, 15},             // UINT4
      {22, 4, signed_integer, -8, 7},               // INT4
      {23, 4, finite, -6, 6, 1, 1},                 // FLOAT4E2M1
      {24, 8, power, 0x1p-127F, 0x1p127F, 0, 127},  // FLOAT8E8M0
      {25, 2, unsigned_integer, 0, 3},              // UINT2
      {26, 2, signed_integer, -2, 1},               // INT2
  });
  const auto* found = std::ranges::find(all, number, &NarrowType::number);
  return found != all.end() ? found : nullptr;
}

float NarrowType::overflow() const {
  return kind == Kind::finite ? highest : kind == Kind::ieee ? HUGE_VALF : NAN;
}

float NarrowType::nearest(float value, bool saturates) const {
  if (std::isnan(value)) return kind == Kind::finite ? 0 : value;
  const float size = std::min(std::abs(value), 2 * highest);
  const float step = std::ldexp(1.0F, std::max(std::ilogb(size), least_exponent()) - fraction_bits);
  const float rounded = std::nearbyint(size / step) * step;
  if (rounded == 0 && kind == Kind::nan_at_zero) return 0;
  return std::copysign(rounded <= highest ? rounded : saturates ? highest : overflow(), value);
}

float NarrowType::value_of(unsigned code) const {
  const unsigned sign = 1U << (bits - 1);
  if (kind == Kind::unsigned_integer) return static_cast<float>(code);
  if (kind == Kind::signed_integer) return static_cast<float>(code ^ sign) + lowest;
  if (kind == Kind::power)
    return code == 255 ? NAN : std::ldexp(1.0F, static_cast<int>(code) - bias);
  if (kind == Kind::nan_at_zero && code == sign) return NAN;
  const int exponent = static_cast<int>((code & ~sign) >> fraction_bits);
  const unsigned one = 1U << fraction_bits;
  const unsigned fraction = code & (one - 1);
  float size = std::ldexp(static_cast<float>(exponent > 0 ? one + fraction : fraction),
                          std::max(exponent, 1) - bias - fraction_bits);
  if (size > highest) size = kind == Kind::ieee && fraction == 0 ? HUGE_VALF : NAN;
  return (code & sign) != 0 ? -size : size;
}

Tensor NarrowType::unpack(const Shape& shape, std::span<const std::byte> bytes) const {
  const unsigned mask = (1U << bits) - 1;
  std::array<float, 256> values{};
  for (unsigned code = 0; code <= mask; ++code) values[code] = value_of(code);
  Tensor result({DType::f32, shape});
  Index bit = 0;
  for (float& element : result.mutable_values<float>()) {
    element = values[std::to_integer<unsigned>(bytes[bit / 8] >> bit % 8) & mask];
    bit += bits;
  }
  return result.cast(wide()).held_for(this);
}

Tensor NarrowType::pack(const Tensor& values) const {
  const auto key = [](float value) {
    return std::bit_cast<std::uint32_t>(std::isnan(value) ? NAN : value);
  };
  std::unordered_map<std::uint32_t, unsigned> codes;
  for (unsigned code = 0; code < 1U << bits; ++code) codes[key(value_of(code))] = code;
  Tensor result({DType::u8, {packed_bytes(values.size())}});
  const std::span<std::uint8_t> bytes = result.mutable_values<std::uint8_t>();
  const Tensor floats = values.cast(DType::f32);
  Index bit = 0;
  for (const float value : floats.values<float>()) {
    bytes[bit / 8] |= codes.at(key(value)) << bit % 8;
    bit += bits;
  }
  return result;
}

}  // namespace tercel
