// Which nodes a compiler marks.

#include <algorithm>

#include "absl/strings/str_join.h"
#include "suites/graph/suite.h"

namespace mortise::conformance {
namespace {

void MarksAreStable(GraphBench& bench) {
  GraphBench other(bench.trial());
  const auto text = [](const std::vector<bool>& marks) {
    return absl::StrJoin(std::vector<int>(marks.begin(), marks.end()), " ");
  };
  bench.ForEachDraft({8}, [&](const Draft& draft) {
    const auto expect_same = [&](GraphBench& asked, std::string_view when) {
      const std::vector<bool> marks = asked.Select(draft.whole);
      Expect(marks == draft.marks,
             Cat("the marks ", when, ", on ", Describe(draft.whole)),
             text(draft.marks), text(marks));
    };
    expect_same(bench, "of a second select");
    expect_same(other, "from another instance of the device");
    const Problem part = Cut(draft.whole, draft.marks);
    Constants constants(bench.bench(), part.unaligned);
    const Compiled compiled = bench.Compile(part, constants);
    expect_same(bench, "once the graph was compiled");
  });
}

// Changes one thing in every node of a graph that has no constants.
struct Spoiler {
  const char* what;
  void (*of_op)(Op&);
  void (*of_dtype)(DType&);
};

constexpr Spoiler kSpoilers[] = {
    {"op", [](Op& op) { op.name += "Unknown"; }, nullptr},
    {"attribute",
     [](Op& op) {
       op.attributes.push_back({"unknown", int64_t{1}});
     },
     nullptr},
    {"dtype", nullptr, [](DType& dtype) { dtype.code = 200; }},
    {"count of lanes", nullptr, [](DType& dtype) { dtype.lanes = 4; }}};

void ExpectUnmarked(GraphBench& bench, Graph graph, const Spoiler& spoiler) {
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    Graph::Value& value = graph.values[id];
    if (spoiler.of_dtype) spoiler.of_dtype(value.type.dtype);
    if (value.kind != Graph::kConstant) continue;
    value.kind = Graph::kInput;
    graph.inputs.push_back(id);
  }
  for (Graph::Node& node : graph.nodes) {
    if (spoiler.of_op) spoiler.of_op(node.op);
  }
  const std::string step = Cat("select, with an unknown ", spoiler.what);
  bench.trial().BlameCrashOn(Rule::kGraphSelect, step);
  const std::vector<bool> marks =
      Must(bench.compiler().Select({}, graph), step);
  for (size_t i = 0; i < marks.size(); ++i) {
    if (!marks[i]) continue;
    Fail(step, "no mark",
         Cat("a mark for ", Describe(graph.SignatureOf(graph.nodes[i]))));
  }
}

// A compiler may mark a node only among its neighbours, so the random graphs
// are spoiled too.
void UnknownIsUnmarked(GraphBench& bench) {
  const auto spoil = [&](const Graph& graph) {
    for (const Spoiler& spoiler : kSpoilers) {
      ExpectUnmarked(bench, graph, spoiler);
    }
  };
  spoil(bench.repertoire().lone_nodes());
  bench.ForEachDraft({8}, [&](const Draft& one) { spoil(one.whole.graph); });
}

}  // namespace

void AddSelectCases(std::vector<Case>& cases) {
  AddGraphCase(cases, "select/stable", Rule::kGraphSelect,
               "The same graph always gets the same marks.", MarksAreStable);
  AddGraphCase(cases, "select/unknown", Rule::kGraphSelect,
               "No node with an unknown op, attribute or dtype is marked.",
               UnknownIsUnmarked);
}

}  // namespace mortise::conformance
