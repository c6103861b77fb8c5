#include "serve/wire_request.h"

#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "serve/json_values.h"

namespace tercel::serve {
namespace {

const Json& list_in(const Json& json, const char* key) {
  const Json& list = member(json, key);
  if (!list.is_array()) fail("'{}' must be a list", key);
  return list;
}

const Json& parameter(const Json& json, const char* key) {
  return member(member(json, "parameters"), key);
}

/// The port that an item of "inputs" or "outputs" names.
const Port& port_named(const Json& item, std::span<const Port> ports, const char* kind) {
  const std::string& name = in_context(text("an {}'s name", kind), [&]() -> const std::string& {
    return as_string(member(item, "name"));
  });
  if (!parameter(item, "shared_memory_region").is_null()) {
    fail(ErrorKind::unsupported, "shared memory is not supported; send tensors in the body");
  }
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return *found;
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  fail("the model has no {} '{:.100}'; it has {}", kind, name, join(names));
}

/// The part of a body that follows its JSON.
struct BinaryPart {
  std::shared_ptr<const std::string> whole;
  std::string_view unread = *whole;
};

Tensor tensor_from_bytes(const TensorType& type, Index size, BinaryPart& part) {
  std::string_view& binary = part.unread;
  if (size != type.byte_size()) {
    fail("its shape and type take {} bytes, but binary_data_size is {}", type.byte_size(), size);
  }
  if (size > std::ssize(binary)) {
    fail("it takes {} bytes, but the body has {} left; check {}", size, binary.size(),
         json_size_header);
  }
  const Tensor in_place(type, binary.data(), part.whole);
  binary.remove_prefix(size);
  if (type.dtype != DType::boolean) return in_place.cast(type.dtype);  // Copied if it is unaligned.
  Tensor truths(type);
  std::ranges::transform(in_place.bytes(), truths.mutable_bytes().begin(),
                         [](std::byte byte) { return std::min(byte, std::byte{1}); });
  return truths;
}

Tensor tensor_of(const Json& item, const Port& port, const LiftedJson& json, BinaryPart& binary) {
  TensorType type{
      in_context("datatype", [&] { return dtype_on_wire(as_string(member(item, "datatype"))); })};
  for (const Json& size : list_in(item, "shape")) type.shape.push_back(as_integer(size));
  element_count(type.shape);  // Refuses negative and absurd sizes.
  type.shape = port.inward(type);
  const Json& size = parameter(item, "binary_data_size");
  if (!size.is_null()) return tensor_from_bytes(type, as_integer(size), binary);
  const Json& data = member(item, "data");
  if (!data.is_array() || data.size() != 1 || !data[0].is_number_unsigned() ||
      data[0] >= json.lists.size()) {
    fail("it needs 'data', a list of numbers, or the parameter 'binary_data_size'");
  }
  return tensor_from_list(type, json.lists[data[0].get<std::size_t>()]);
}

std::vector<WantedOutput> wanted_outputs(const Json& request, std::span<const Port> ports) {
  const Json& all_binary = parameter(request, "binary_data_output");
  const bool is_binary = !all_binary.is_null() && as_boolean(all_binary);
  std::vector<WantedOutput> wanted;
  if (member(request, "outputs").empty()) {
    for (const Port& port : ports) wanted.push_back({&port, is_binary});
    return wanted;
  }
  for (const Json& item : list_in(request, "outputs")) {
    const Port& port = port_named(item, ports, "output");
    if (std::ranges::count(wanted, &port, &WantedOutput::port) > 0) {
      fail("output '{}' is asked for twice", port.name);
    }
    const Json& binary = parameter(item, "binary_data");
    const Json& classes = parameter(item, "classification");
    wanted.push_back({&port, binary.is_null() ? is_binary : as_boolean(binary),
                      classes.is_null() ? 0 : as_integer(classes)});
    if (wanted.back().classes < 0)
      fail("output '{}': classification cannot be negative", port.name);
  }
  return wanted;
}

}  // namespace

WireRequest WireRequest::read(std::string body, std::size_t json_size, std::span<const Port> inputs,
                              std::span<const Port> outputs) {
  // Taking the JSON off leaves the tensors at the start of a block, which suits every type.
  const std::string json =
      json_size == body.size() ? std::exchange(body, {}) : body.substr(0, json_size);
  body.erase(0, json_size);
  BinaryPart binary{std::make_shared<const std::string>(std::move(body))};
  const LiftedJson lifted = LiftedJson::from(json);
  const Json source = in_context("the request", [&] { return parse_json(lifted.rest); });
  WireRequest request{.inputs = std::vector<Tensor>(inputs.size()),
                      .outputs = wanted_outputs(source, outputs)};
  if (const Json& id = member(source, "id"); !id.is_null()) request.id = as_string(id);
  for (const Json& item : list_in(source, "inputs")) {
    const Port& port = port_named(item, inputs, "input");
    Tensor& tensor = request.inputs[port.position];
    if (tensor) fail("input '{}' is given twice", port.name);
    tensor = in_context(text("input '{}'", port.name),
                        [&] { return tensor_of(item, port, lifted, binary); });
  }
  for (const Port& port : inputs) {
    if (!request.inputs[port.position]) fail("input '{}' is missing", port.name);
  }
  if (!binary.unread.empty()) {
    fail("the body has {} bytes more than the inputs take", binary.unread.size());
  }
  return request;
}

}  // namespace tercel::serve
