// The validate layer between a host and a graph compiler, either of which
// breaks the rules.

#include "layers/validate.h"
#include "support/adder.h"

namespace mortise::host {
namespace {

class ValidatedCompiler : public ::testing::Test {
 protected:
  // Opens adder:0 behind the validator. Its graph table is `table`, which
  // `spoil` may change first.
  AdderDevice& Open(void (*spoil)() = [] {}) {
    adder_.reset();
    mortise_device_table devices = *ExportedDeviceTable();
    spoil_table = spoil;
    devices.find_extension = [](mortise_device* device,
                                mortise_string id) -> const void* {
      table = sound = *static_cast<const mortise_graph_table*>(
          ExportedDeviceTable()->find_extension(device, id));
      spoil_table();
      return &table;
    };
    mortise_driver* driver =
        Validate({validator_, "the plugin"}, &devices,
                 Export(Must(host_.CreateDriver(kForever, "adder"))));
    const mortise_device_table* validating = ValidatingDeviceTable();
    adder_.emplace(*Import(
        validating, Handle<mortise_driver>(driver, {validating->release})));
    graph_ = AdderDevice::SumOfThree(adder_->Put(100));
    return *adder_;
  }

  void ExpectBreach(const absl::Status& status, const std::string& rule,
                    std::string_view words) {
    EXPECT_ERROR(status, INTERNAL, Cat("rule [", rule, "]"), words);
    EXPECT_THAT(std::exchange(breaches_, {}), ElementsAre(MessageOf(status)));
  }
  void TearDown() override {
    adder_.reset();
    EXPECT_THAT(breaches_, IsEmpty());
  }

  static inline mortise_graph_table sound;
  static inline mortise_graph_table table;
  static inline void (*spoil_table)();

  const Host host_ = NewHost({"adder"});
  std::vector<std::string> breaches_;
  const std::shared_ptr<Validator> validator_ = NewValidator(
      [this](std::string_view breach) { breaches_.emplace_back(breach); });
  std::optional<AdderDevice> adder_;
  Graph graph_;
};

TEST_F(ValidatedCompiler, RefusesAGraphOfTheWrongForm) {
  Compiler& compiler = Open().compiler();
  const std::pair<void (*)(Graph&), const char*> flaws[] = {
      {[](Graph& g) { g.values[3].type.shape = {-1}; }, "no known size"},
      {[](Graph& g) {
         g.inputs = {0, 1, 1};
       },
       "`inputs` names value 1"},
      {[](Graph& g) {
         g.inputs = {0, 1, 2};
       },
       "`inputs` names value 2"},
      {[](Graph& g) { g.inputs = {0}; }, "node 0 reads value 1"},
      {[](Graph& g) { g.nodes[0].inputs[0] = 9; }, "node 0 reads value 9"},
      {[](Graph& g) { std::swap(g.nodes[0], g.nodes[1]); }, "reads value 3"},
      {[](Graph& g) { g.nodes[1].outputs = {3}; }, "node 1 gives value 3"},
      {[](Graph& g) { g.nodes[1].outputs = {1}; }, "node 1 gives value 1"},
      {[](Graph& g) { g.nodes.pop_back(); }, "nothing sets value 4"},
      {[](Graph& g) {
         g.outputs = {4, 4};
       },
       "`outputs` names value 4"},
      {[](Graph& g) { g.outputs = {1}; }, "`outputs` names value 1"}};
  for (const auto& [spoil, words] : flaws) {
    Graph graph = graph_;
    spoil(graph);
    ExpectBreach(compiler.Select(kForever, graph).status(), "graph-select",
                 words);
    ExpectBreach(compiler.Compile(kForever, graph).status(), "graph-compile",
                 words);
    ExpectBreach(compiler.Load(kForever, graph, "").status(), "graph-saving",
                 words);
  }
  graph_.values[2].constant.offset = 4;
  ExpectBreach(compiler.Select(kForever, graph_).status(), "in-bounds",
               "4 bytes at 4");
}

TEST_F(ValidatedCompiler, OnlySelectMaySeeNoOutputOrThatOfAView) {
  Compiler& compiler = Open().compiler();
  graph_.nodes[1] = {{"Reshape"}, {3}, {4}};
  for (const char* words : {"a Reshape or a Bitcast", "no output"}) {
    EXPECT_THAT(Must(compiler.Select(kForever, graph_)),
                ElementsAre(true, false));
    ExpectBreach(compiler.Compile(kForever, graph_).status(), "graph-compile",
                 words);
    graph_.outputs.clear();
  }
}

TEST_F(ValidatedCompiler, ConstantsStayAsTheyAreUntilTheirLastKernelHasGone) {
  AdderDevice& adder = Open();
  Device& device = adder.device();
  const Operand before = adder.Put(std::string(12, '\0'));
  const Operand constant{before.memory, 4};
  const Graph graph = AdderDevice::SumOfThree(constant);
  Compiled first = Must(adder.compiler().Compile(kForever, graph));
  Compiled second = Must(adder.compiler().Compile(kForever, graph));
  first.kernel.reset();
  EXPECT_OK(device.Write(kForever, before, "abcd"));
  EXPECT_OK(device.Write(kForever, {before.memory, 8}, "abcd"));
  const auto expect_refused = [&](const absl::Status& status) {
    ExpectBreach(status, "graph-constants", "write to a constant");
  };
  expect_refused(device.Write(kForever, before, "abcde"));
  expect_refused(device.Copy(kForever, before, {before.memory, 7}, 1));
  expect_refused(adder.Launch(second, {constant, before}, {constant}));
  second.kernel.reset();
  EXPECT_OK(device.Write(kForever, constant, "abcd"));
}

TEST_F(ValidatedCompiler, AConstantIsNotFreedBeforeItsKernel) {
  // The refused memory is never freed, so this runs where a leak is harmless.
  EXPECT_TRUE(InChild([&] {
    AdderDevice& adder = Open();
    auto memory = Must(adder.device().Allocate(kForever, 4));
    const Compiled compiled = Must(adder.compiler().Compile(
        kForever, AdderDevice::SumOfThree({memory.get()})));
    memory.reset();
    EXPECT_THAT(breaches_, ElementsAre(HasSubstr("[graph-constants]")));
  }));
}

TEST_F(ValidatedCompiler, OperandsOverlapOnlyAsTheKernelDeclared) {
  AdderDevice& adder = Open();
  const Operand a = adder.Put(1);
  const Operand b = adder.Put(20);
  const Compiled in_place = Must(adder.compiler().Compile(kForever, graph_));
  ExpectBreach(adder.Launch(in_place, {a, b}, {b}), "graph-donation",
               "output 0 apart from input 0");
  ExpectBreach(adder.Launch(in_place, {a, a}, {a}), "graph-donation",
               "overlaps");
  ExpectBreach(adder.Launch(in_place, {a, b, a}, {}), "in-bounds",
               "wrong number");
  EXPECT_OK(adder.Launch(in_place, {a, b}, {a}));
  EXPECT_EQ(adder.Get(a), 121);

  graph_.values[0].kind = Graph::kInput;
  graph_.outputs = {3, 4};
  const Compiled apart = Must(adder.compiler().Compile(kForever, graph_));
  Memory* pair = adder.Put(std::string(8, '\0')).memory;
  ExpectBreach(adder.Launch(apart, {a, a}, {b, a}), "graph-donation",
               "output 1");
  ExpectBreach(adder.Launch(apart, {a, a}, {{pair, 0}, {pair, 2}}),
               "graph-donation", "output 1");
  ExpectBreach(adder.Launch(apart, {a, {pair, 2}}, {{pair, 0}, b}),
               "graph-donation", "input 1");
  EXPECT_OK(adder.Launch(apart, {a, a}, {{pair, 0}, {pair, 4}}));
  EXPECT_EQ(adder.Get({pair, 4}), 342);
}

TEST_F(ValidatedCompiler, CatchesBadMarks) {
  static size_t spoilt;
  Compiler& compiler =
      Open([] {
        table.select = [](mortise_call*, mortise_device*, const mortise_graph*,
                          uint8_t* marks) -> mortise_code {
          marks[spoilt] = 2;
          return MORTISE_OK;
        };
      }).compiler();
  spoilt = 1;
  ExpectBreach(compiler.Select(kForever, graph_).status(), "graph-select",
               "marked node 1 with 2");
  spoilt = 2;
  ExpectBreach(compiler.Select(kForever, graph_).status(), "graph-select",
               "beyond the end");
}

// The device would not close if the validator kept a kernel that it refused.
TEST_F(ValidatedCompiler, CatchesABadResultOfCompile) {
  static void (*spoil)(mortise_device*, mortise_compiled&);
  Compiler& compiler =
      Open([] {
        table.compile = [](mortise_call* call, mortise_device* device,
                           const mortise_graph* graph, mortise_compiled* made) {
          const mortise_code code = sound.compile(call, device, graph, made);
          spoil(device, *made);
          return code;
        };
      }).compiler();
  graph_.outputs = {3, 4};
  const std::tuple<decltype(spoil), const char*, const char*> flaws[] = {
      {[](auto*, auto& made) { made.overwritten[0] = 1; }, "graph-donation",
       "input 1, which is not donated"},
      {[](auto*, auto& made) { made.overwritten[0] = -2; }, "graph-donation",
       "the graph does not have"},
      {[](auto*, auto& made) { made.overwritten[1] = 0; }, "graph-donation",
       "another output overwrites"},
      {[](auto*, auto& made) { made.overwritten[2] = -1; }, "graph-donation",
       "beyond its end"},
      {[](auto*, auto& made) { ++made.overwritten; }, "graph-donation",
       "replaced"},
      {[](auto*, auto& made) { *reinterpret_cast<char*>(&made + 1) = 0; },
       "out-struct", "beyond"},
      {[](auto* device, auto& made) {
         ExportedDeviceTable()->release_kernel(
             device, std::exchange(made.kernel, nullptr));
       },
       "output-set", "no handle"}};
  for (const auto& [flaw, rule, words] : flaws) {
    spoil = flaw;
    ExpectBreach(compiler.Compile(kForever, graph_).status(), rule, words);
  }
  spoil = [](auto*, auto& made) {
    std::swap(made.overwritten[0], made.overwritten[1]);
  };
  graph_.values[4].type.shape = {2};
  ExpectBreach(compiler.Compile(kForever, graph_).status(), "graph-donation",
               "another size");
}

TEST_F(ValidatedCompiler, TheSlotsForSavingComeAllOrNone) {
  Compiler& some = Open([] { table.load = nullptr; }).compiler();
  ExpectBreach(some.Identify(kForever).status(), "graph-saving", "only some");

  Compiler& none = Open([] {
                     table.identify = nullptr;
                     table.save = nullptr;
                     table.load = nullptr;
                   }).compiler();
  EXPECT_EQ(Must(none.Identify(kForever)), "");
  EXPECT_ERROR(
      none.Save(kForever, *Must(none.Compile(kForever, graph_)).kernel),
      UNIMPLEMENTED);
  EXPECT_ERROR(none.Load(kForever, graph_, ""), UNIMPLEMENTED);
}

TEST_F(ValidatedCompiler, SelectAndCompileAreRequired) {
  Compiler& compiler =
      Open([] { table = {sizeof table, {}, {}, {}, {}, {}}; }).compiler();
  ExpectBreach(compiler.Select(kForever, graph_).status(), "graph-select",
               "is NULL");
  ExpectBreach(compiler.Compile(kForever, graph_).status(), "graph-compile",
               "is NULL");
}

}  // namespace
}  // namespace mortise::host
