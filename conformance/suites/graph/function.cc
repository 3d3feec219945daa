// Random graphs as a program runs them: through a traced function, which the
// host partitions between the compiler, the kernels and the fallback.

#include "mortise/host/model.h"
#include "suites/graph/shrinking.h"
#include "suites/graph/suite.h"

namespace mortise::conformance {
namespace {

// Traces the problem's graph. Its constants are captured from `place`.
Function TraceOf(const Host& host, const Place& place, const Problem& problem) {
  const Graph& graph = problem.graph;
  const auto body = [&](OpChain& ops, const std::vector<Tensor>& inputs) {
    std::vector<Tensor> tensors(graph.values.size());
    const auto tensors_of = [&](const std::vector<ValueId>& ids) {
      std::vector<Tensor> some;
      some.reserve(ids.size());
      for (const ValueId id : ids) some.push_back(tensors[id]);
      return some;
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      tensors[graph.inputs[i]] = inputs[i];
    }
    for (ValueId id = 0; id < tensors.size(); ++id) {
      if (graph.values[id].kind != Graph::kConstant) continue;
      const Tensor uploaded =
          ops.Take(problem.rounds[0][id].CreateOn({}, place));
      if (!ops.status().ok()) break;
      tensors[id] = ops.Take(Function::Capture(ops.place(), uploaded));
    }
    for (const Graph::Node& node : graph.nodes) {
      std::vector<Tensor> results =
          ops.Execute(node.op, tensors_of(node.inputs), node.outputs.size());
      for (size_t i = 0; i < results.size(); ++i) {
        tensors[node.outputs[i]] = std::move(results[i]);
      }
    }
    return tensors_of(graph.outputs);
  };
  return Must(Function::Trace({}, host, "",
                              graph.SignatureOf({{}, graph.inputs}).inputs,
                              graph.outputs.size(), body),
              "tracing");
}

int64_t GraphCounter(Trial& trial, std::string_view name) {
  return trial.host().Counters()[Cat(trial.subject().address, ".graph.", name)];
}

void CallAsFunction(GraphBench& bench, const Place& place,
                    const Problem& problem) {
  Trial& trial = bench.trial();
  const Graph& graph = problem.graph;
  trial.BlameCrashOn(Rule::kGraphValues,
                     Cat("a call of a function of ", Describe(problem)));
  const Function function = TraceOf(trial.host(), place, problem);
  const int64_t failed = GraphCounter(trial, "failed");
  for (size_t round = 0; round < problem.rounds.size(); ++round) {
    const std::string step = Cat("call ", round + 1, " of a function");
    std::vector<Tensor> inputs;
    std::vector<uint8_t> donated;
    for (const ValueId id : graph.inputs) {
      inputs.push_back(
          Must(problem.rounds[round][id].CreateOn({}, place), step));
      donated.push_back(graph.values[id].kind == Graph::kDonated ? 1 : 0);
    }
    const std::vector<Tensor> outputs =
        Must(function.Call({}, place, inputs, donated), step);
    ExpectNumber(GraphCounter(trial, "failed") - failed, 0,
                 Cat("the groups that failed to compile in ", step),
                 Rule::kGraphCompile);
    bench.ExpectRight(problem, round, ReadAll(outputs, step), step);
  }
}

void RunsFunctions(GraphBench& bench) {
  Trial& trial = bench.trial();
  const std::string& device = trial.subject().address;
  // A run must not fill the user's cache on disk, nor depend on what is in it.
  Must(trial.host().SetOption(device.substr(0, device.find(':')),
                              "graph_cache_bytes", "0"),
       "switching the cache of compiled graphs off");
  const Place place =
      Must(trial.host().OpenPlace({}, device), "opening the device");
  bench.ForEachDraft({.count = 16, .full_times = 6, .rounds = 2},
                     [&](const Draft& draft) {
                       CheckAndShrink(draft.whole, [&](const Problem& problem) {
                         CallAsFunction(bench, place, problem);
                       });
                     });
  if (GraphCounter(trial, "compiled") == 0) {
    Skip("the host gave the compiler nothing");
  }
}

}  // namespace

void AddFunctionCase(std::vector<Case>& cases) {
  AddGraphCase(cases, "function", Rule::kGraphValues,
               "Traced functions of marked and other nodes are right, and no "
               "group of theirs fails to compile.",
               RunsFunctions);
}

}  // namespace mortise::conformance
