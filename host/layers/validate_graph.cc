// The validating table for a device's graph compiler. What [graph-donation] and
// [graph-constants] ask of later calls is checked in validate_device.cc.

#include "internal/donation.h"
#include "layers/validate_device.h"
#include "mortise/sdk/buffer.h"

namespace mortise::host::validate {
namespace {

// A graph that the caller has given, and its copy for the callee.
class CheckedGraph {
 public:
  explicit CheckedGraph(const mortise_graph* graph)
      : lowered_(ReadStruct(graph)) {}

  // Checks the graph's form, and lowers its constants. `rule` is that of the
  // slot that is being called.
  mortise_code Check(const Visit& visit, Rule rule) {
    if (visit.refused()) return MORTISE_INTERNAL;
    std::string flaw = ReadValues();
    if (flaw.empty()) flaw = FollowNodes(rule != Rule::kGraphSelect);
    if (!flaw.empty()) {
      return visit.Breach(rule, Cat("was given a graph in which ", flaw));
    }
    for (size_t i = 0; i < values_.size(); ++i) {
      mortise_operand& constant = values_[i].constant;
      if (values_[i].kind != MORTISE_VALUE_CONSTANT) {
        constant = {};
        continue;
      }
      constants_.push_back({Of(constant.memory), {constant.offset, SizeOf(i)}});
      if (const mortise_code code = Lower(visit, constant, SizeOf(i)))
        return code;
    }
    lowered_.values = values_.data();
    return MORTISE_OK;
  }

  const mortise_graph* lowered() const { return &lowered_; }
  // The graph without its nodes and the memory of its constants.
  const Graph& outline() const { return outline_; }

  // Notes in a kernel's record what its launches must be like, and marks the
  // memory of its constants.
  void Bind(Tracked& kernel) const {
    for (const uint64_t value : outline_.inputs)
      kernel.sizes.push_back(SizeOf(value));
    for (const uint64_t value : outline_.outputs)
      kernel.sizes.push_back(SizeOf(value));
    kernel.constants = constants_;
    for (const auto& [memory, range] : constants_)
      memory->constant_ranges.insert(range);
  }

 private:
  uint64_t SizeOf(uint64_t value) const {
    return *ByteSize(outline_.values[value].type);
  }

  // These two give what is wrong, or empty text.
  std::string ReadValues() {
    for (uint64_t i = 0; i < lowered_.value_count; ++i) {
      const mortise_value& value =
          values_.emplace_back(ReadStruct(lowered_.values, i));
      if (value.kind < Graph::kComputed || value.kind > Graph::kConstant)
        return Cat("value ", i, " is of the unknown kind ", value.kind);
      TensorType type = FromC(value.type);
      if (!ByteSize(type).ok())
        return Cat("value ", i, ", ", ToString(type), ", has no known size");
      outline_.values.push_back(
          {std::move(type), static_cast<Graph::Kind>(value.kind)});
    }
    outline_.inputs.assign(lowered_.inputs,
                           lowered_.inputs + lowered_.input_count);
    outline_.outputs.assign(lowered_.outputs,
                            lowered_.outputs + lowered_.output_count);
    return "";
  }

  std::string FollowNodes(bool to_compile) const {
    enum State { kUnset, kGiven, kComputed, kView, kOutput };
    std::vector<State> states(values_.size());
    const auto is = [&](uint64_t value, Graph::Kind kind) {
      return value < values_.size() && values_[value].kind == kind;
    };
    for (size_t i = 0; i < values_.size(); ++i) {
      if (is(i, Graph::kConstant)) states[i] = kGiven;
    }
    for (const uint64_t value : outline_.inputs) {
      if (!(is(value, Graph::kInput) || is(value, Graph::kDonated)) ||
          std::exchange(states[value], kGiven) != kUnset) {
        return Cat("`inputs` names value ", value,
                   ", which is no input or is named twice");
      }
    }
    for (uint64_t i = 0; i < lowered_.node_count; ++i) {
      const mortise_node node = ReadStruct(lowered_.nodes, i);
      if (!node.op) return Cat("node ", i, " has no op");
      const bool view = IsView({std::string(View(ReadStruct(node.op).name))});
      for (const uint64_t value : std::span(node.inputs, node.input_count)) {
        if (value >= states.size() || states[value] == kUnset)
          return Cat("node ", i, " reads value ", value, " before it is set");
      }
      for (const uint64_t value : std::span(node.outputs, node.output_count)) {
        if (!is(value, Graph::kComputed) ||
            std::exchange(states[value], view ? kView : kComputed) != kUnset) {
          return Cat("node ", i, " gives value ", value,
                     ", which is not computed or has another node");
        }
      }
    }
    if (const auto unset = std::find(states.begin(), states.end(), kUnset);
        unset != states.end()) {
      return Cat("nothing sets value ", unset - states.begin());
    }
    if (to_compile && outline_.outputs.empty()) return "there is no output";
    for (const uint64_t value : outline_.outputs) {
      if (!is(value, Graph::kComputed) || states[value] == kOutput) {
        return Cat("`outputs` names value ", value,
                   ", which is not computed or is named twice");
      }
      if (std::exchange(states[value], kOutput) == kView && to_compile)
        return Cat("a Reshape or a Bitcast gives the output, value ", value);
    }
    return "";
  }

  mortise_graph lowered_;
  std::vector<mortise_value> values_;
  Graph outline_;
  std::vector<Tracked::Constant> constants_;
};

// An array for the callee to fill, with guard bytes after it.
template <typename T>
class GuardedArray {
 public:
  GuardedArray(size_t count, T value)
      : count_(count), items_(count + kGuardSize / sizeof(T), value) {
    std::memset(items_.data() + count, kGuardByte, kGuardSize);
  }
  std::span<T> items() { return {items_.data(), count_}; }
  bool overrun() const {
    return !GuardIsWhole(reinterpret_cast<const char*>(items_.data() + count_));
  }

 private:
  size_t count_;
  std::vector<T> items_;
};

mortise_code SelectNodes(mortise_call* call, mortise_device* device,
                         const mortise_graph* c_graph, uint8_t* out) {
  const Visit visit(call, "select", device, Threads::kOneAtATime);
  CheckedGraph graph(c_graph);
  if (const mortise_code code = graph.Check(visit, Rule::kGraphSelect))
    return code;
  const auto breach = [&](std::string_view what) {
    return visit.Breach(Rule::kGraphSelect, what);
  };
  if (!visit.tracked().graph.select) return breach("is NULL");
  const std::span given(out, graph.lowered()->node_count);
  if (std::ranges::count(given, 0) != std::ssize(given))
    return breach("was given marks that are not all 0");
  GuardedArray<uint8_t> marks(given.size(), 0);
  if (const mortise_code code = visit.Call(
          &mortise_graph_table::select, graph.lowered(), marks.items().data()))
    return code;
  if (marks.overrun()) return breach("wrote beyond the end of the marks");
  for (size_t i = 0; i < given.size(); ++i) {
    given[i] = marks.items()[i];
    if (given[i] > 1)
      return breach(Cat("marked node ", i, " with ", int{given[i]}, ", not 1"));
  }
  return MORTISE_OK;
}

// Calls `compile` or `load`, and tracks the kernel that it makes.
template <typename Slot, typename... Arguments>
mortise_code MakeKernel(const Visit& visit, Rule rule, Slot slot,
                        const mortise_graph* c_graph, mortise_compiled* out,
                        Arguments... arguments) {
  CheckedGraph graph(c_graph);
  if (const mortise_code code = graph.Check(visit, rule)) return code;
  if (!(visit.tracked().graph.*slot)) return visit.Breach(rule, "is NULL");
  const size_t count = graph.outline().outputs.size();
  int64_t* const callers = out->overwritten;
  if (!callers || std::count(callers, callers + count, Compiled::kNoInput) !=
                      static_cast<ptrdiff_t>(count)) {
    return visit.Breach(Rule::kGraphDonation,
                        "was not given a -1 for each output");
  }
  GuardedArray<int64_t> overwritten(count, Compiled::kNoInput);
  Guarded<mortise_compiled> answer;
  mortise_compiled& made = answer.value;
  made.overwritten = overwritten.items().data();
  if (const mortise_code code =
          visit.Call(slot, graph.lowered(), arguments..., &made))
    return code;

  const auto check = [&]() -> mortise_code {
    if (const mortise_code code = answer.Check(visit)) return code;
    if (made.overwritten != overwritten.items().data() ||
        overwritten.overrun()) {
      return visit.Breach(Rule::kGraphDonation,
                          "replaced `overwritten` or wrote beyond its end");
    }
    const absl::Status status =
        CheckOverwritten(graph.outline(), overwritten.items());
    if (status.ok()) return visit.Adopt(made.kernel, &made.kernel);
    return visit.Breach(Rule::kGraphDonation,
                        Cat("gave a kernel whose ", MessageOf(status)));
  };
  if (const mortise_code code = check()) {
    const auto release = visit.target().device.release_kernel;
    if (release && made.kernel) {
      release(static_cast<mortise_device*>(visit.tracked().handle),
              made.kernel);
    }
    return code;
  }
  Tracked& kernel = *Of(made.kernel);
  graph.Bind(kernel);
  kernel.overwritten.assign(made.overwritten, made.overwritten + count);
  std::ranges::copy(kernel.overwritten, callers);
  made.overwritten = callers;
  answer.CopyTo(out);
  return MORTISE_OK;
}

mortise_code CompileGraph(mortise_call* call, mortise_device* device,
                          const mortise_graph* graph, mortise_compiled* out) {
  return MakeKernel({call, "compile", device, Threads::kOneAtATime},
                    Rule::kGraphCompile, &mortise_graph_table::compile, graph,
                    out);
}

// Checks that the callee has `identify`, `save` and `load`, or none of them.
mortise_code CheckSavingSlots(const Visit& visit) {
  if (visit.refused()) return MORTISE_INTERNAL;
  const mortise_graph_table& table = visit.tracked().graph;
  if (!table.identify == !table.save && !table.save == !table.load)
    return MORTISE_OK;
  return visit.Breach(Rule::kGraphSaving,
                      "found only some of `identify`, `save` and `load`");
}

// Calls a slot whose last argument is a buffer for the caller.
template <typename Slot, typename... Arguments>
mortise_code FillBuffer(const Visit& visit, mortise_buffer* out, Slot slot,
                        Arguments... arguments) {
  mortise_buffer given{};
  if (const mortise_code code = visit.Call(slot, arguments..., &given))
    return code;
  Buffer buffer(given);
  if (given.size > 0 && !given.data)
    return visit.Breach(Rule::kOutputSet, "gave a size and no bytes");
  *out = buffer.Detach();
  return MORTISE_OK;
}

mortise_code IdentifyCompiler(mortise_call* call, mortise_device* device,
                              mortise_buffer* identity) {
  const Visit visit(call, "identify", device, Threads::kOneAtATime);
  if (const mortise_code code = CheckSavingSlots(visit)) return code;
  if (visit.tracked().graph.identify)
    return FillBuffer(visit, identity, &mortise_graph_table::identify);
  *identity = {};  // This too says that the device saves nothing.
  return MORTISE_OK;
}

mortise_code SaveKernel(mortise_call* call, mortise_device* device,
                        mortise_kernel* kernel, mortise_buffer* saved) {
  const Visit visit(call, "save", device, Threads::kOneAtATime);
  const Visit compiled(call, "save", kernel, Threads::kAny);
  if (compiled.refused()) return MORTISE_INTERNAL;
  if (const mortise_code code = CheckSavingSlots(visit)) return code;
  const Tracked& record = compiled.tracked();
  if (record.parent != &visit.tracked() || record.overwritten.empty()) {
    return visit.Breach(Rule::kGraphSaving,
                        "was given a kernel that this device did not compile");
  }
  return FillBuffer(visit, saved, &mortise_graph_table::save,
                    static_cast<mortise_kernel*>(record.handle));
}

mortise_code LoadKernel(mortise_call* call, mortise_device* device,
                        const mortise_graph* graph, const void* saved,
                        uint64_t size, mortise_compiled* out) {
  const Visit visit(call, "load", device, Threads::kOneAtATime);
  if (const mortise_code code = CheckSavingSlots(visit)) return code;
  constexpr auto kSlot = &mortise_graph_table::load;
  // Without the slot, Call gives UNIMPLEMENTED.
  if (!visit.tracked().graph.load)
    return visit.Call(kSlot, graph, saved, size, out);
  return MakeKernel(visit, Rule::kGraphSaving, kSlot, graph, out, saved, size);
}

constexpr mortise_graph_table kGraphTable = {
    .struct_size = sizeof(mortise_graph_table),
    .select = SelectNodes,
    .compile = CompileGraph,
    .identify = IdentifyCompiler,
    .save = SaveKernel,
    .load = LoadKernel,
};

}  // namespace

const void* FindExtension(mortise_device* device, mortise_string id) {
  const Visit visit(nullptr, "find_extension", device, Threads::kOneAtATime);
  if (visit.refused() || View(id) != MORTISE_GRAPH_INTERFACE) return nullptr;
  const auto find = visit.target().device.find_extension;
  const void* table =
      find ? find(static_cast<mortise_device*>(visit.tracked().handle), id)
           : nullptr;
  if (!table) return nullptr;
  visit.tracked().graph =
      ReadStruct(static_cast<const mortise_graph_table*>(table));
  return &kGraphTable;
}

void ReleaseConstants(Tracked& kernel) {
  for (const auto& [memory, range] : std::exchange(kernel.constants, {}))
    memory->constant_ranges.erase(memory->constant_ranges.find(range));
}

}  // namespace mortise::host::validate
