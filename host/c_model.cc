// The functions of mortise/model.h.

#include "c_api.h"
#include "runtime/execute.h"
#include "runtime/gradient_check.h"
#include "runtime/hardware.h"
#include "runtime/tape.h"
#include "runtime/trace.h"

using namespace mortise;
using namespace mortise::host;

struct mortise_function {
  std::string name;
  std::shared_ptr<const Program> program;
};

struct mortise_variable {
  Variable variable;
};

struct mortise_tape {
  Tape tape;
};

namespace {

// Serves a call that needs its handles, and says in its error what it was.
mortise_code ServeAs(mortise_call* call, std::string_view what,
                     std::initializer_list<const void*> handles,
                     absl::FunctionRef<absl::Status(const Context&)> function) {
  return Serve(call, [&](const Context& context) {
    return WithPrefix(std::count(handles.begin(), handles.end(), nullptr)
                          ? Error(MORTISE_INVALID_ARGUMENT, "a handle is NULL")
                          : function(context),
                      what);
  });
}

// Names the place, if there is one, for an error message.
std::string On(const mortise_place* place) {
  return place ? Cat(" on ", place->name) : "";
}

Tensor Share(mortise_tensor* tensor) {
  return Tensor::Share(Runtime(), tensor);
}

}  // namespace

mortise_code mortise_function_trace(mortise_call* call, mortise_host* host,
                                    mortise_string name,
                                    const mortise_tensor_type* inputs,
                                    uint64_t input_count,
                                    const mortise_body* body,
                                    mortise_function** function) {
  return ServeAs(
      call, Cat("trace ", Quote(View(name))), {host},
      [&](const Context& context) -> absl::Status {
        const std::string own_name(View(name));
        if (!own_name.empty() && !Catalog::NamesFunction(own_name)) {
          return Error(MORTISE_INVALID_ARGUMENT,
                       "a function's name is a small letter, then small "
                       "letters, digits and '_'");
        }
        std::vector<TensorType> types(input_count);
        for (TensorType& type : types) {
          MORTISE_ASSIGN_OR_RETURN(type, ReadType(*inputs++));
        }
        MORTISE_ASSIGN_OR_RETURN(
            Program traced,
            TracePlace::Trace(
                host->core, own_name.empty() ? "a function" : own_name, types,
                [&](const Place& trace, const std::vector<Tensor>& arguments) {
                  return RunBody(context, ReadStruct(body), trace, arguments);
                }));
        traced.schedules = std::make_unique<ScheduleCache>();
        const auto program = std::make_shared<Program>(std::move(traced));
        if (!own_name.empty()) {
          MORTISE_RETURN_IF_ERROR(
              host->core->catalog().AddFunction(own_name, program));
        }
        *function = new mortise_function{own_name, program};
        return absl::OkStatus();
      });
}

void mortise_function_release(mortise_function* function) {
  if (function)
    function->program->core->catalog().RemoveFunction(function->name);
  delete function;
}

mortise_code mortise_function_capture(mortise_call* call, mortise_place* trace,
                                      mortise_tensor* tensor,
                                      mortise_tensor** constant) {
  return ServeAs(
      call, "capture a tensor", {trace, tensor}, [&](const Context&) {
        if (!trace->is_trace) {
          return Error(MORTISE_INVALID_ARGUMENT, trace->name,
                       " is not the place of a function's body");
        }
        return Give(static_cast<TracePlace*>(trace)->Capture(Share(tensor)),
                    constant);
      });
}

mortise_code mortise_function_call(
    mortise_call* call, mortise_function* function, mortise_place* place,
    mortise_tensor* const* inputs, const uint8_t* donated, uint64_t input_count,
    mortise_tensor** outputs, uint64_t output_count) {
  return ServeAs(
      call, Cat("call a function", On(place)), {function, place},
      [&](const Context& context) -> absl::Status {
        if (place->stamp.inherited()) return InheritedError();
        MORTISE_RETURN_IF_ERROR(context.Check());
        if (place->core != function->program->core) {
          return Error(MORTISE_INVALID_ARGUMENT,
                       "the place and the function are of different hosts");
        }
        MORTISE_RETURN_IF_ERROR(CheckHandles({inputs, input_count}, "input"));
        for (uint64_t i = 0; i < input_count; ++i) {
          MORTISE_RETURN_IF_ERROR(CheckMixing(*place, inputs[i]));
          if (donated && donated[i] > MORTISE_DONATE_LOAN) {
            return Error(MORTISE_INVALID_ARGUMENT, "donated[", i, "] is ",
                         int{donated[i]}, ", which means nothing");
          }
        }
        std::vector<Tensor> results(output_count);
        MORTISE_RETURN_IF_ERROR(Call(context, *function->program, *place,
                                     {inputs, input_count}, results, donated));
        for (Tensor& result : results) *outputs++ = result.Detach();
        return absl::OkStatus();
      });
}

mortise_code mortise_count_outputs(mortise_call* call, mortise_place* place,
                                   mortise_string name, uint64_t* count) {
  return ServeAs(
      call, "count outputs", {place}, [&](const Context&) -> absl::Status {
        MORTISE_ASSIGN_OR_RETURN(*count, CountOutputs(*place, View(name)));
        return absl::OkStatus();
      });
}

mortise_code mortise_variable_create(mortise_call* call, mortise_tensor* value,
                                     mortise_variable** variable) {
  return ServeAs(call, "create a variable", {value}, [&](const Context&) {
    if (PlaceOf(value)->is_trace) {
      return Error(MORTISE_INVALID_ARGUMENT,
                   "the value is traced; create the variable before tracing");
    }
    *variable = new mortise_variable{std::make_shared<Cell>(Share(value))};
    return absl::OkStatus();
  });
}

void mortise_variable_release(mortise_variable* variable) { delete variable; }

mortise_code mortise_variable_read(mortise_call* call,
                                   mortise_variable* variable,
                                   mortise_place* place,
                                   mortise_tensor** value) {
  return ServeAs(call, "read a variable", {variable}, [&](const Context&) {
    return Give(ReadVariable(variable->variable, place), value);
  });
}

mortise_code mortise_variable_assign(mortise_call* call,
                                     mortise_variable* variable,
                                     mortise_tensor* value) {
  return ServeAs(
      call, "assign a variable", {variable, value},
      [&](const Context& context) -> absl::Status {
        MORTISE_ASSIGN_OR_RETURN(
            Tensor admitted, variable->variable->Admit(context, Share(value)));
        return AssignVariable(variable->variable, std::move(admitted));
      });
}

mortise_code mortise_tape_create(mortise_call* call, mortise_tape** tape) {
  return Serve(call, [&](const Context&) {
    *tape = new mortise_tape;
    return absl::OkStatus();
  });
}

void mortise_tape_release(mortise_tape* tape) { delete tape; }

mortise_code mortise_tape_watch(mortise_call* call, mortise_tape* tape,
                                mortise_tensor* tensor,
                                mortise_tensor** watched) {
  return ServeAs(call, "watch", {tape, tensor}, [&](const Context&) {
    return Give(tape->tape.Watch(Share(tensor)), watched);
  });
}

mortise_code mortise_tape_gradient(mortise_call* call, mortise_tape* tape,
                                   mortise_tensor* target,
                                   mortise_tensor* weights,
                                   mortise_tensor* const* sources,
                                   uint64_t source_count,
                                   mortise_tensor** gradients) {
  return ServeAs(
      call, "differentiate", {tape, target},
      [&](const Context& context) -> absl::Status {
        MORTISE_ASSIGN_OR_RETURN(const auto shared,
                                 ShareAll(sources, source_count, "source"));
        MORTISE_ASSIGN_OR_RETURN(auto results,
                                 tape->tape.Gradient(context, Share(target),
                                                     Share(weights), shared));
        for (Tensor& result : results) *gradients++ = result.Detach();
        return absl::OkStatus();
      });
}

mortise_code mortise_check_gradient(mortise_call* call, mortise_place* place,
                                    const mortise_body* body,
                                    mortise_tensor* const* inputs,
                                    uint64_t input_count, double tolerance,
                                    double* error) {
  return ServeAs(call, "check a gradient", {place},
                 [&](const Context& context) -> absl::Status {
                   MORTISE_ASSIGN_OR_RETURN(
                       auto shared, ShareAll(inputs, input_count, "input"));
                   return CheckGradient(context, Place::Share(Runtime(), place),
                                        ReadStruct(body), std::move(shared),
                                        tolerance, *error);
                 });
}

mortise_code mortise_tensor_borrow(mortise_call* call, mortise_place* place,
                                   const mortise_tensor_type* type,
                                   const void* data, uint64_t size, void* owner,
                                   void (*release)(void* owner),
                                   mortise_tensor** tensor, uint64_t* shared) {
  Tensor lender;  // Once it is made, its last reference calls `release`.
  const mortise_code code = ServeAs(
      call, Cat("borrow memory", On(place)), {place, type},
      [&](const Context& context) -> absl::Status {
        if (place->stamp.inherited()) return InheritedError();
        MORTISE_RETURN_IF_ERROR(context.Check());
        MORTISE_ASSIGN_OR_RETURN(const TensorType own, ReadType(*type));
        const std::string_view bytes(static_cast<const char*>(data), size);
        if (!place->is_hardware()) {
          return Give(place->Create(context, own, bytes), tensor);
        }
        lender = NewTensor(place, own);
        lender.get()->payload = owner;
        lender.get()->release = release;
        lender.get()->lent_bytes = data;
        return Give(Borrow(context, *place, own, bytes, lender), tensor);
      });
  if (!lender.get() && release) release(owner);
  if (code == MORTISE_OK && shared) *shared = !!(*tensor)->lender.get();
  return code;
}

mortise_code mortise_tensor_locate(mortise_call* call, mortise_tensor* tensor,
                                   mortise_dlpack_location* location) {
  mortise_place* place = PlaceOf(tensor);
  return ServeAs(call, Cat("locate a tensor", On(place)), {tensor, location},
                 [&](const Context& context) -> absl::Status {
                   if (place->stamp.inherited()) return InheritedError();
                   MORTISE_RETURN_IF_ERROR(context.Check());
                   if (place->is_trace) {
                     return Error(MORTISE_INVALID_ARGUMENT,
                                  "a traced tensor has no value");
                   }
                   if (!place->is_hardware()) {
                     return Error(
                         MORTISE_UNIMPLEMENTED,
                         "a composite device has no memory of its own");
                   }
                   MORTISE_ASSIGN_OR_RETURN(
                       const Location found,
                       Locate(context, *Unmarked(Share(tensor)).get()));
                   location->data = found.data;
                   location->device_type = found.device_type;
                   location->device_id = found.device_id;
                   return absl::OkStatus();
                 });
}

uint64_t mortise_tensor_is_unshared(mortise_tensor* tensor) {
  return tensor && PlaceOf(tensor)->is_hardware() && tensor->marks.empty() &&
         !PlaceOf(tensor)->stamp.inherited() && IsExclusive(*tensor) &&
         !OwnerOf(tensor)->lender.get();
}
