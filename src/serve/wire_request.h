#pragma once

// The Open Inference Protocol's requests and answers, with Triton's extensions for binary tensors
// and for classes.

#include "http/message.h"
#include "serve/port.h"

namespace tercel::serve {

inline constexpr const char* json_size_header = "Inference-Header-Content-Length";

struct WantedOutput {
  const Port* port = nullptr;
  bool is_binary = false;
  Index classes = 0;  ///< If only the best few are wanted, as text.
};

struct WireRequest {
  std::optional<std::string> id;
  std::vector<Tensor> inputs;  ///< In the model's order and shapes.
  std::vector<WantedOutput> outputs;

  /// The JSON is at the start of `body`. Binary inputs stay where they are in the rest, and own it.
  static WireRequest read(std::string body, std::size_t json_size, std::span<const Port> inputs,
                          std::span<const Port> outputs);

  /// `results` are all the model's outputs. With `has_batch`, each row gets its own classes.
  http::Response answer(std::string_view model, Index version, std::span<const Tensor> results,
                        bool has_batch) const;
};

}  // namespace tercel::serve
