#include "compiler/compiler.h"

#include "base/error.h"
#include "compiler/assign_views.h"
#include "compiler/memory_plan.h"
#include "compiler/placement.h"
#include "compiler/schedule.h"
#include "ops/control.h"

namespace tercel {

std::shared_ptr<const Plan> compile(Graph graph, std::shared_ptr<Backend> backend,
                                    const CompileOptions& options) {
  auto plan = std::make_shared<Plan>(Plan{std::move(backend), std::move(graph)});
  plan->files = options.files;
  plan->create_late_runner = options.create_late_runner;
  if (options.on_slow_host)
    plan->on_slow_host = std::bind_front(options.on_slow_host, std::cref(*plan));
  const std::vector<Job> jobs = assign_views(*plan, place(plan->graph, *plan->backend));

  for (const Job& job : jobs) {
    Step& step = plan->steps.emplace_back(Step{{job.nodes.begin(), job.nodes.end()}});
    if (job.kind == Job::Kind::kernel) {
      step.kernel =
          in_context(job.first().describe(), [&] { return plan->backend->compile(step.nodes); });
    }
    if (const auto* control = job.first().as<Control>()) {
      for (const auto& body : control->bodies) {
        step.bodies.push_back(in_context(job.first().describe(), [&] {
          return compile(body->clone(), plan->backend,
                         {.create_late_runner = options.create_late_runner});
        }));
      }
    }
    if (options.progress) options.progress(plan->steps.size(), jobs.size());
  }

  plan_memory(*plan, schedule(plan->steps, plan->backend->traits().lanes), !options.keep_values);
  plan->backend->finish(*plan, options.progress);
  return plan;
}

}  // namespace tercel
