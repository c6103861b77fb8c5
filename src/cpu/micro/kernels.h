#pragma once

// The entries of this instruction set's Microkernels, which says what they do.

#include "cpu/micro/microkernels.h"
#include "cpu/micro/vector.h"

namespace tercel::cpu::TERCEL_ISA {

/// The widest tile of a product: its sums take three quarters of the registers.
inline constexpr int panel_vectors = registers / 8;

void multiply(const Product& product);
void deliver(Rows<const float> sums, const float* bias, const Destination& given, Extent extent);
void dot_products(const DotProducts& products);
void combine_rows(Rows<const float> a, Rows<const float> b, Index depth, Rows<float> y,
                  Extent extent);
void depthwise(const DepthwiseRow& row);
WinogradTransforms winograd(int variant);
void pool(const PoolRun& given);

void copy(Strided from, Rows<float> to, Extent extent);
void unary(const Unary& function, Rows<const float> x, Rows<float> y, Extent extent);
void binary(BinaryKind function, BinaryOperand a, BinaryOperand b, Rows<float> y, Extent extent);
void widen_halves(Rows<const std::uint16_t> from, Rows<float> to, Extent extent);
void narrow_to_halves(Rows<const float> from, Rows<std::uint16_t> to, Extent extent);
void blend(float fraction, Rows<const float> a, Rows<const float> b, Rows<float> y, Extent extent);
void resample(const ResampleTap* taps, Rows<const float> x, Rows<float> y, Extent extent);
void weighted_sum(const WeightedRow* terms, Index count, float* y, Index columns);

void picture_row(const PictureRow& row, const PictureFormat& format);
void filter_pixels(Rows<const std::uint32_t> from, const int* weights, std::uint32_t* to,
                   Extent extent);

void reduce(const Lines& lines, Reduction reduction);
void find_best(const Lines& lines, bool largest, std::int32_t* positions);
void softmax(const Lines& lines);
void log_softmax(const Lines& lines);
void exponentiate(Rows<float> scores, Rows<float> factors, Extent extent);
void layer_norm(const Lines& lines, float epsilon, const float* scale, const float* bias);

}  // namespace tercel::cpu::TERCEL_ISA
