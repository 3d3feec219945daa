#include "graph/group.h"

#include "absl/container/fixed_array.h"
#include "absl/strings/str_join.h"
#include "runtime/exit_gate.h"
#include "runtime/hardware.h"

namespace mortise::host {

absl::Status FallBackFrom(const Context& context, Hardware& place,
                          std::string_view what, const Graph& graph,
                          const absl::Status& failure) {
  if (!context.Check().ok() || !ExitGate::CheckOpen().ok() ||
      IsDeviceLost(failure)) {
    return failure;
  }
  std::set<std::string> ops;
  for (const Graph::Node& node : graph.nodes) ops.insert(node.op.name);
  place.core->Count(Cat(place.name, ".graph.failed"), 1);
  place.core->Log(MORTISE_LOG_WARNING,
                  Cat(place.name, " could not ", what, " ", graph.nodes.size(),
                      " nodes (", absl::StrJoin(ops, ", "),
                      "), which run op by op instead: ", failure.message()));
  return absl::OkStatus();
}

Group::Group(Hardware& place) : place_(place), reference_(place.self()) {}

Group::~Group() { place_.Release(std::move(compiled_.kernel)); }

absl::StatusOr<std::unique_ptr<Group>> Group::Make(const Context& context,
                                                   Hardware& place,
                                                   const Dataflow& flow,
                                                   const Excerpt& excerpt) {
  const Graph& graph = excerpt.graph;
  std::unique_ptr<Group> group(new Group(place));
  for (const size_t id : excerpt.ids) {
    const SharedConstant& constant = flow.values[id].constant;
    if (constant) group->constants_.push_back(constant);
  }
  for (const uint64_t output : graph.outputs) {
    group->output_types_.push_back(graph.values[output].type);
  }
  for (const Graph::Node& node : graph.nodes) {
    group->kinds_of_work_.insert(node.op.name);
  }
  const absl::Status status = group->LoadOrCompile(context, graph);
  if (!status.ok()) {
    MORTISE_RETURN_IF_ERROR(
        FallBackFrom(context, place, "compile", graph, status));
    return nullptr;
  }
  group->compiled_.overwritten.resize(graph.outputs.size(), Compiled::kNoInput);
  place.core->Count(Cat(place.name, ".graph.nodes"), std::ssize(graph.nodes));
  return group;
}

absl::Status Group::LoadOrCompile(const Context& context, const Graph& graph) {
  const auto make = [&](const std::string* saved) {
    absl::Status status = place_.Use(
        context, [&](Device& device, const Context& own) -> absl::Status {
          Compiler& compiler = *device.compiler();
          MORTISE_ASSIGN_OR_RETURN(compiled_,
                                   saved ? compiler.Load(own, graph, *saved)
                                         : compiler.Compile(own, graph));
          return absl::OkStatus();
        });
    ExitGate::CoverNewObjects(Cat(place_.name, " compiler"));
    if (status.ok()) {
      place_.core->Count(
          Cat(place_.name, saved ? ".graph.loaded" : ".graph.compiled"), 1);
    }
    return status;
  };
  MORTISE_ASSIGN_OR_RETURN(const std::string key, FileKey(context, graph));
  if (key.empty()) return make(nullptr);

  const DiskCache& disk = place_.graphs.disk;
  absl::StatusOr<std::string> saved = disk.Load(key);
  if (!absl::IsNotFound(saved.status())) {
    const absl::Status loaded = saved.ok() ? make(&*saved) : saved.status();
    if (IsDeviceLost(loaded)) disk.Remove(key);  // Or each run would crash.
    if (loaded.ok() || !context.Check().ok() || IsDeviceLost(loaded)) {
      return loaded;
    }
    Warn("compiles a group again, since what it had saved does not load",
         loaded);
  }
  MORTISE_RETURN_IF_ERROR(make(nullptr));
  absl::Status stored =
      place_.Use(context, [&](Device& device, const Context& own) {
        saved = device.compiler()->Save(own, *compiled_.kernel);
        return saved.status();
      });
  if (absl::IsUnimplemented(stored)) return absl::OkStatus();
  if (stored.ok()) stored = disk.Store(key, *saved);
  if (!stored.ok()) Warn("could not save a compiled group", stored);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Group::FileKey(const Context& context,
                                           const Graph& graph) {
  std::string identity;
  if (!place_.graphs.disk.is_on()) return identity;
  const absl::Status status = place_.Use(
      context, [&](Device& device, const Context& own) -> absl::Status {
        MORTISE_ASSIGN_OR_RETURN(identity, device.compiler()->Identify(own));
        return absl::OkStatus();
      });
  if (!absl::IsUnimplemented(status)) MORTISE_RETURN_IF_ERROR(status);
  if (identity.empty()) return identity;

  Digester digester;
  const auto add_all = [&](const std::vector<uint64_t>& values) {
    digester.Add(values.size());
    for (const uint64_t value : values) digester.Add(value);
  };
  digester.Add(place_.graphs.plugin).Add(identity).Add(graph.values.size());
  for (const Graph::Value& value : graph.values) {
    digester.Add(value.type).Add(value.kind);
  }
  for (const SharedConstant& constant : constants_) {
    MORTISE_ASSIGN_OR_RETURN(const Digest content,
                             place_.constants.ContentOf(context, *constant));
    digester.Add(content);
  }
  add_all(graph.inputs);
  add_all(graph.outputs);
  for (const Graph::Node& node : graph.nodes) {
    digester.Add(node.op);
    add_all(node.inputs);
    add_all(node.outputs);
  }
  const Digest digest = digester.Finish();
  return Cat(MORTISE_GRAPH_INTERFACE " ",
             absl::Hex(digest.high, absl::kZeroPad16),
             absl::Hex(digest.low, absl::kZeroPad16));
}

void Group::Warn(std::string_view what, const absl::Status& cause) const {
  place_.core->Log(MORTISE_LOG_WARNING,
                   Cat(place_.name, " ", what, ": ", cause.message()));
}

absl::Status Group::Launch(const Context& context, Inputs inputs,
                           std::span<Tensor> outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int64_t input = compiled_.overwritten[i];
    outputs[i] = input == Compiled::kNoInput
                     ? NewTensor(&place_, output_types_[i])
                     : NewView(inputs[input], output_types_[i]);
  }
  absl::FixedArray<Operand> operands(inputs.size() + outputs.size());
  const std::span all(operands.data(), operands.size());
  absl::Status status = place_.Use(
      context, [&](Device& device, const Context& own) -> absl::Status {
        auto next = all.begin();
        for (mortise_tensor* input : inputs) *next++ = OperandOf(input);
        for (size_t i = 0; i < outputs.size(); ++i) {
          if (compiled_.overwritten[i] == Compiled::kNoInput) {
            MORTISE_RETURN_IF_ERROR(Allocate(own, device, *outputs[i].get()));
          }
          *next++ = OperandOf(outputs[i].get());
        }
        // Every shape of a group is known, so no output is left to allocate.
        OutputAllocator allocator(device, {});
        return compiled_.kernel->Launch(own, all.first(inputs.size()),
                                        all.last(outputs.size()), allocator);
      });
  if (!has_run_.exchange(true, std::memory_order_relaxed)) {
    for (const std::string& kind : kinds_of_work_) {
      ExitGate::CoverNewObjects(Cat(place_.name, " compiled ", kind));
    }
  }
  return status;
}

}  // namespace mortise::host
