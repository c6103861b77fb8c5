// From tensors to tensors, by the Open Inference Protocol.

#include "base/strings.h"
#include "serve/stages.h"
#include "serve/wire_request.h"

namespace tercel::serve {
namespace {

/// Parsing or printing so little takes no longer than waking another thread.
constexpr std::size_t short_json = 4 << 10;
constexpr std::size_t short_binary = 2 << 20;

bool is_all_binary(const WireRequest& request) {
  return std::ranges::all_of(
      request.outputs, [](const WantedOutput& it) { return it.is_binary && it.classes == 0; });
}

/// For a call whose workload is compiled.
void queue_tensors(const std::shared_ptr<Call>& call, const WireRequest& request,
                   Index output_elements, Stages& stages) {
  // The tensor, and its copies in the answer.
  const Index bytes = call->rows * output_elements * (is_all_binary(request) ? 12 : 32);
  call->reserve(bytes);
  const auto write = [request](const std::shared_ptr<Call>& it) {
    it->answer(request.answer(it->listing.name(), it->model->version(), it->outputs,
                              it->model->max_batch_size() > 0));
  };
  const bool is_short = is_all_binary(request) && std::cmp_less(bytes, short_binary / 4);
  if (is_short) return stages.workers.put({call, write});
  stages.workers.put({call, [write, &stages](const auto& it) { stages.writers.put({it, write}); }});
}

void read_tensors(const std::shared_ptr<Call>& call, std::string body, std::size_t json_size,
                  Stages& stages) {
  ServedModel& model = *call->model;
  WireRequest request =
      WireRequest::read(std::move(body), json_size, model.inputs(), model.outputs());
  call->inputs = std::move(request.inputs);
  for (const Tensor& input : call->inputs) {
    call->reserve(input.type().byte_size());
    if (!model.has_batch_limit() || input.rank() == 0) continue;
    if (input.shape()[0] <= model.max_batch_size()) continue;
    fail("a batch of {} is past the model's max_batch_size of {}", input.shape()[0],
         model.max_batch_size());
  }

  const std::shared_ptr<TensorWorkload> workload = model.workload_for(*call);
  call->workload = workload;
  const Step queue{call, [workload, request, &stages](const std::shared_ptr<Call>& it) {
                     workload->compile(stages.crew);
                     queue_tensors(it, request, workload->output_elements(), stages);
                   }};
  workload->is_compiled() ? queue.run() : stages.compiler.put(queue);
}

}  // namespace

Intake infer_intake(const http::Request& request, Stages& stages) {
  const std::string_view field = request.header(lowercase(json_size_header));
  std::optional<std::size_t> stated;
  if (!field.empty()) {
    stated = in_context(json_size_header, [&] { return parse_number<std::size_t>(field); });
  }
  return [stated, &stages](const std::shared_ptr<Call>& call, std::string body) {
    const std::size_t json_size = stated.value_or(body.size());
    if (json_size == 0 || json_size > body.size()) {
      fail("the body has {} bytes, and its JSON {}; check {}", body.size(), json_size,
           json_size_header);
    }
    const bool is_short = json_size <= short_json && body.size() <= short_binary;
    Step read{call, [body = std::move(body), json_size, &stages](const auto& it) mutable {
                read_tensors(it, std::move(body), json_size, stages);
              }};
    is_short ? read.run() : stages.readers.put(std::move(read));
  };
}

}  // namespace tercel::serve
