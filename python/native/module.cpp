#include "bindings.h"

namespace tercel::python {
namespace {

void bind_error(nb::module_& module) {
  const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(
      "tercel.Error", "A failure. The message says what is wrong, where, and what to do.",
      PyExc_RuntimeError, nullptr));
  module.attr("Error") = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* error_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(error_type), to_str(error.what()).ptr());
        }
      },
      type.ptr());
}

}  // namespace

void log_note(std::string_view line) {
  const nb::gil_scoped_acquire acquired;
  if (!acquired) return;  // The interpreter has ended.
  nb::module_::import_("logging").attr("getLogger")("tercel").attr("warning")("%s", to_str(line));
}

}  // namespace tercel::python

NB_MODULE(_core, module) {
  using namespace tercel::python;
  nb::set_leak_warnings(false);  // Registered operators, and what they refer to, are kept for good.
  module.attr("version") = TERCEL_VERSION;
  bind_error(module);
  bind_engine(module);
  bind_operators(module);
  bind_pictures(module);
  bind_video(module);
  bind_vision(module);
}
