#include "tracing/control_flow.h"

#include <algorithm>

#include "tracing/failure.h"

namespace mortise::onnx {
namespace {

// A graph that is an attribute of a node. Copies share the program.
class Subgraph {
 public:
  Subgraph(const Target& target, const Node& node, std::string_view attribute,
           LoadConstant load) {
    const auto* found = node.Find<std::shared_ptr<const Graph>>(attribute);
    if (!found) Must(Error(MORTISE_INVALID_ARGUMENT, "it has no ", attribute));
    Graph graph = **found;
    outputs_ = graph.outputs;
    for (const Operand& input : node.implicit_inputs) {
      if (!input.is_constant) graph.inputs.push_back(input);
    }
    program_ = std::make_shared<Program>(target, std::move(graph), load);
  }

  const std::vector<Operand>& outputs() const { return outputs_; }

  Values Run(Call& call, Values inputs) const {
    for (size_t i = call.node().inputs.size(); i < call.input_count(); ++i) {
      inputs.push_back(call[i]);
    }
    return program_->Run(std::move(inputs));
  }

 private:
  std::vector<Operand> outputs_;
  std::shared_ptr<const Program> program_;
};

int64_t ScanAxis(Call& call, int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    call.Fail("there is no axis ", axis, " at a rank of ", rank);
  }
  return axis < 0 ? axis + rank : axis;
}

// Joins what each pass gave for `output`, along a new axis.
Value StackPasses(Call& call, Values passes, const Operand& output,
                  int64_t axis) {
  Shape shape =
      passes.empty() ? output.shape.value_or(Shape{}) : passes.front().shape();
  axis = ScanAxis(call, axis, std::ssize(shape) + 1);
  if (passes.empty()) {
    std::ranges::replace(shape, -1, 0);
    shape.insert(shape.begin() + axis, 0);
    return Value(Array::Of({output.dtype(), shape}));
  }
  for (const Value& pass : passes) {
    if (pass.shape() == shape) continue;
    call.Fail(Quote(output.name), " is ", ToString(passes.front().type()),
              " in one pass and ", ToString(pass.type()), " in another");
  }
  shape.insert(shape.begin() + axis, 1);
  for (Value& pass : passes) pass = call.Reshape(pass, shape);
  return call("Concat", passes, {{"axis", axis}});
}

Values RunLoop(Call& call, const Subgraph& body) {
  const size_t carried_count =
      std::max<size_t>(call.node().inputs.size(), 2) - 2;
  if (body.outputs().size() < 1 + carried_count) {
    call.Fail("the body has too few outputs");
  }
  const int64_t most = call.has(0) ? call.IntegerOf(call[0]) : INT64_MAX;
  // The number of the pass, the condition, and the values that are carried.
  Values state = {Value(), call.has(1) ? call[1] : Call::Scalar(1, kBool)};
  for (size_t i = 0; i < carried_count; ++i) state.push_back(call[2 + i]);
  std::vector<Values> scanned(body.outputs().size() - 1 - carried_count);

  for (int64_t pass = 0; pass < most && call.IntegerOf(state[1]); ++pass) {
    state[0] = Call::Constant({}, {pass});
    const Values results = body.Run(call, state);
    auto result = results.begin();
    for (size_t i = 1; i < state.size(); ++i) state[i] = *result++;
    for (Values& passes : scanned) passes.push_back(*result++);
  }
  Values outputs(state.begin() + 2, state.end());
  for (Values& passes : scanned) {
    const Operand& output = body.outputs()[1 + outputs.size()];
    outputs.push_back(StackPasses(call, std::move(passes), output, 0));
  }
  return outputs;
}

// Element i of an attribute that is a list, of zeros by default.
int64_t ScanSetting(const Node& node, std::string_view attribute, size_t i) {
  const Integers* list = node.Find<Integers>(attribute);
  return list && i < list->size() ? (*list)[i] : 0;
}

// The slice of x at `index` along `axis`, without that axis. A Gather has one
// kernel for every index, which a Slice has not.
Value SliceForPass(Call& call, const Value& x, int64_t axis, int64_t index) {
  return call("Gather", {x, Call::Constant({}, {index})}, {{"axis", axis}});
}

Values RunScan(Call& call, const Subgraph& body) {
  const Node& node = call.node();
  const size_t scan_count = node.Get<int64_t>("num_scan_inputs", 0);
  if (scan_count < 1 || scan_count > node.inputs.size() ||
      body.outputs().size() < node.inputs.size() - scan_count) {
    call.Fail("num_scan_inputs does not suit the inputs and the body");
  }
  const size_t state_count = node.inputs.size() - scan_count;
  Integers axes;
  int64_t length = 0;
  for (size_t i = 0; i < scan_count; ++i) {
    const Value& x = call[state_count + i];
    axes.push_back(
        ScanAxis(call, ScanSetting(node, "scan_input_axes", i), x.rank()));
    if (i == 0) length = x.shape()[axes[0]];
    if (x.shape()[axes[i]] != length) {
      call.Fail("the inputs that are scanned differ in length");
    }
  }
  Values state;
  for (size_t i = 0; i < state_count; ++i) state.push_back(call[i]);
  std::vector<Values> scanned(body.outputs().size() - state_count);

  for (int64_t pass = 0; pass < length; ++pass) {
    Values inputs = state;
    for (size_t i = 0; i < scan_count; ++i) {
      const bool backward = ScanSetting(node, "scan_input_directions", i) != 0;
      inputs.push_back(SliceForPass(call, call[state_count + i], axes[i],
                                    backward ? length - 1 - pass : pass));
    }
    const Values results = body.Run(call, std::move(inputs));
    auto result = results.begin();
    for (Value& value : state) value = *result++;
    for (Values& passes : scanned) passes.push_back(*result++);
  }
  for (size_t i = 0; i < scanned.size(); ++i) {
    if (ScanSetting(node, "scan_output_directions", i) != 0) {
      std::ranges::reverse(scanned[i]);
    }
    state.push_back(StackPasses(call, std::move(scanned[i]),
                                body.outputs()[state_count + i],
                                ScanSetting(node, "scan_output_axes", i)));
  }
  return state;
}

}  // namespace

bool IsControlFlow(const Node& node) {
  // Before opset 9, Scan had a batch axis and other attributes.
  return node.domain.empty() && (node.op == "If" || node.op == "Loop" ||
                                 (node.op == "Scan" && node.opset >= 9));
}

std::function<Values(Call&)> PrepareControlFlow(const Target& target,
                                                const Node& node,
                                                LoadConstant load) {
  if (node.op == "If") {
    return [yes = Subgraph(target, node, "then_branch", load),
            no = Subgraph(target, node, "else_branch", load)](Call& call) {
      return (call.IntegerOf(call[0]) ? yes : no).Run(call, {});
    };
  }
  return [body = Subgraph(target, node, "body", load),
          run = node.op == "Loop" ? RunLoop : RunScan](Call& call) {
    return run(call, body);
  };
}

}  // namespace mortise::onnx
