#include "device/dispatch.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

using eager::Api;
using Handles = std::vector<eager::Owned<eager::TensorHandle>>;

// The `shared_name` of a variable that nothing can open by name.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

// Whether it could hold a variable, as a dataset does that has captured one.
bool IsOpaque(const eager::Owned<eager::TensorHandle>& handle) {
  const eager::DataType type = Api().TFE_TensorHandleDataType(handle.get());
  return type == eager::kResource || type == eager::kVariant;
}

class Dispatcher {
 public:
  Dispatcher(Bridge& bridge, const eager::Operation* operation,
             int most_outputs)
      : bridge_(bridge),
        operation_(operation),
        session_(Api().TFE_OpGetContext(operation, eager::Outcome().get())),
        name_(Api().TFE_OpGetName(operation, eager::Outcome().get())),
        most_outputs_(most_outputs),
        handles_(InputsOf(operation)) {}

  absl::StatusOr<Handles> Run() {
    for (eager::TensorHandle* handle : handles_) {
      MORTISE_ASSIGN_OR_RETURN(inputs_.emplace_back(),
                               ContentOn(bridge_, handle));
    }
    if (IsArgumentConstant()) {
      Handles same;
      same.push_back(eager::Share(handles_[0]));
      return same;
    }
    if (const Rule* rule = FindRule()) {
      Call call(bridge_, operation_, inputs_);
      const bool applies = rule->run(call);
      MORTISE_RETURN_IF_ERROR(ForPython(WithPrefix(call.status(), name_)));
      if (applies) return Finish(call.outputs());
    }
    return name_ == "VarHandleOp" ? NewVariable() : FallBack();
  }

 private:
  // TensorFlow keeps some small int32 constants for use on any device, and it
  // refuses an op with inputs on two custom devices. So these stay on its CPU.
  bool IsArgumentConstant() const {
    if (name_ != "_EagerConst" || inputs_.size() != 1) return false;
    const SharedValue& value = inputs_[0].value;
    return value && value->is_small() && value->type().dtype == kInt32;
  }

  const Rule* FindRule() const {
    const auto found = AllRules().find(name_);
    if (found == AllRules().end()) return nullptr;
    const Rule& rule = found->second;
    const bool applies =
        rule.Accepts(inputs_) && (rule.applies_to_sizes || !WorksOnSizes());
    return applies ? &rule : nullptr;
  }

  // Whether the op is arithmetic on shapes, as gradient functions do much of.
  // On the device, each result would have to be waited for and copied back.
  bool WorksOnSizes() const {
    const auto is_sizes = [](const Content& input) {
      return input.value && input.value->is_sizes();
    };
    const auto is_argument = [](const Content& input) {
      return input.value && input.value->is_small() &&
             input.value->type().dtype.code == MORTISE_DTYPE_INT &&
             input.value->is_in_tensorflow();
    };
    return std::any_of(inputs_.begin(), inputs_.end(), is_sizes) &&
           std::all_of(inputs_.begin(), inputs_.end(), is_argument);
  }

  absl::StatusOr<Handles> Finish(std::vector<Content>& outputs) {
    if (std::ssize(outputs) > most_outputs_) {
      return Error(MORTISE_INVALID_ARGUMENT, name_, " has ", outputs.size(),
                   " outputs, not ", most_outputs_);
    }
    bridge_.CountOnDevice(name_);
    Handles handles;
    for (Content& output : outputs) {
      MORTISE_ASSIGN_OR_RETURN(handles.emplace_back(),
                               NewHandle(bridge_, session_, std::move(output)));
    }
    return handles;
  }

  absl::StatusOr<Handles> NewVariable() {
    MORTISE_ASSIGN_OR_RETURN(Attributes attributes, AttributesOf(operation_));
    const auto dtype = eager::DTypeOf(
        static_cast<eager::DataType>(attributes["dtype"].integer));
    if (!dtype || attributes["shared_name"].text != kAnonymous) {
      return FallBack();
    }
    MORTISE_ASSIGN_OR_RETURN(Handles twin, RunInTensorFlow({}));
    std::vector<Content> outputs{
        {.variable = std::make_shared<Variable>(bridge_, session_, *dtype,
                                                std::move(twin[0]))}};
    return Finish(outputs);
  }

  absl::StatusOr<Handles> FallBack() {
    // A function's name has a serial number, so all are counted as one.
    const bool is_function =
        Api().TFE_ContextHasFunction(session_, name_.c_str()) ||
        name_.ends_with("PartitionedCall");
    bridge_.CountInTensorFlow(is_function ? "tf.function" : name_);
    const auto role = WorksOnSizes() ? Value::Role::kSizes : Value::Role::kData;

    std::vector<Variable*> lent;
    const absl::Cleanup take_back = [&] {
      for (Variable* variable : lent) variable->Return();
    };
    Handles arguments(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Content& input = inputs_[i];
      if (input.variable) {
        MORTISE_ASSIGN_OR_RETURN(arguments[i], input.variable->Lend());
        lent.push_back(input.variable.get());
      } else if (input.value) {
        MORTISE_ASSIGN_OR_RETURN(arguments[i], input.value->InTensorFlow());
      } else {
        arguments[i] = eager::Share(handles_[i]);
      }
    }
    MORTISE_ASSIGN_OR_RETURN(Handles outputs, RunInTensorFlow(arguments));
    // TensorFlow may now use the twins at any time, without telling us.
    if (std::any_of(outputs.begin(), outputs.end(), IsOpaque)) lent.clear();

    for (auto& output : outputs) {
      MORTISE_ASSIGN_OR_RETURN(SharedValue value,
                               Value::Of(bridge_, output.get(), role));
      if (!value) continue;
      MORTISE_ASSIGN_OR_RETURN(
          output, NewHandle(bridge_, session_, {.value = std::move(value)}));
    }
    return outputs;
  }

  absl::StatusOr<Handles> RunInTensorFlow(const Handles& arguments) {
    MORTISE_ASSIGN_OR_RETURN(const auto copy,
                             eager::NewHostOperation(session_, name_.c_str()));
    Api().TFE_OpAddAttrs(copy.get(), Api().TFE_OpGetAttrs(operation_));
    return eager::Execute(copy.get(), arguments, most_outputs_);
  }

  Bridge& bridge_;
  const eager::Operation* const operation_;
  eager::Session* const session_;
  const std::string name_;
  const int most_outputs_;
  const std::vector<eager::TensorHandle*> handles_;
  std::vector<Content> inputs_;
};

}  // namespace

absl::StatusOr<Handles> Dispatch(Bridge& bridge,
                                 const eager::Operation* operation,
                                 int most_outputs) {
  return Dispatcher(bridge, operation, most_outputs).Run();
}

std::vector<eager::TensorHandle*> InputsOf(const eager::Operation* operation) {
  // Neither call can fail.
  const eager::Outcome outcome;
  std::vector<eager::TensorHandle*> inputs(
      Api().TFE_OpGetFlatInputCount(operation, outcome.get()));
  for (int i = 0; i < std::ssize(inputs); ++i) {
    inputs[i] = Api().TFE_OpGetFlatInput(operation, i, outcome.get());
  }
  return inputs;
}

}  // namespace mortise::tensorflow
