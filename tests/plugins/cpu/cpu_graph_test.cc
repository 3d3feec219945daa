// The cpu plugin's graph compiler. Each case is run as one function on cpu and
// op by op on the reference. The option `explain` shows what was fused.

#include <random>

#include "mortise/host/model.h"
#include "support/rounds.h"
#include "trials.h"

namespace mortise::trials {
namespace {

using In = const std::vector<Tensor>&;
using Out = std::vector<Tensor>;
using Formula = std::function<Out(OpChain& ops, In x)>;
using Inputs = std::vector<Trial::Input>;

Shape ShapeOf(const Tensor& x) { return x.type().shape; }

Tensor Permute(OpChain& ops, const Tensor& x, Integers perm) {
  return ops("Transpose", {x}, {{"perm", perm}});
}
Tensor Reshape(OpChain& ops, const Tensor& x, Integers shape) {
  return ops("Reshape", {x}, {{"shape", shape}});
}
Tensor Cut(OpChain& ops, const Tensor& x, Integers begin, Integers size) {
  return ops("Slice", {x}, {{"begin", begin}, {"size", size}});
}
Tensor As(OpChain& ops, const Tensor& x, DType dtype) {
  return ops("Cast", {x}, {{"dtype", ToString(dtype)}});
}
Tensor Fold(OpChain& ops, const char* op, const Tensor& x, Integers axes,
            int64_t keep = 1) {
  return ops(op, {x}, {{"axes", axes}, {"keep_dims", keep}});
}
Tensor Convolve(OpChain& ops, const Tensor& x, const Tensor& filter) {
  return ops("Conv2D", {x, filter},
             {{"padding", "SAME"}, {"data_format", "NCHW"}});
}

class CpuGraph : public ::testing::Test {
 protected:
  CpuGraph() {
    Must(host_.SetOption("cpu", "explain", "true"));
    Must(host_.SetOption("cpu", "threads", "2"));
    cpu_ = Must(host_.OpenPlace(kForever, "cpu:0"));
  }

  absl::StatusOr<Out> Call(const std::vector<Array>& inputs, size_t outputs,
                           const Formula& formula, bool donate = false,
                           const Context& context = kForever) {
    std::vector<TensorType> types;
    Out tensors;
    for (const Array& input : inputs) {
      types.push_back(input.type);
      tensors.push_back(Must(input.CreateOn(kForever, cpu_)));
    }
    const Function function =
        Must(Function::Trace(kForever, host_, "", types, outputs, formula));
    return function.Call(context, cpu_, tensors,
                         std::vector<uint8_t>(inputs.size(), donate));
  }

  // Checks the formula's values, and gives the steps that it was compiled to.
  std::string Steps(const Inputs& shapes, const Formula& formula,
                    bool donate = false, Values values = kFractions) {
    const std::vector<Array> inputs = DrawInputs(cpu_, {{}, shapes}, values);
    Out tensors;
    for (const Array& input : inputs) {
      tensors.push_back(Must(input.CreateOn(kForever, reference_)));
    }
    OpChain ops(kForever, reference_);
    const Out expected = formula(ops, tensors);
    Must(ops.status());
    const size_t logged = log_.lines().size();
    const Out actual = Must(Call(inputs, expected.size(), formula, donate));
    const std::vector<std::string> lines = log_.lines();
    explanation_ = lines.size() > logged ? lines[logged] : "steps: ;";
    EXPECT_TRUE(
        Agree(ReadAll(actual), ReadAll(expected), values == kWhole ? 0 : 64, 1))
        << explanation_;
    const size_t start = explanation_.find("steps: ") + 7;
    return explanation_.substr(start, explanation_.find(';', start) - start);
  }

  // A figure of the last graph that was compiled.
  int64_t Figure(const std::string& name) const {
    return std::stoll(
        explanation_.substr(explanation_.find(name) + name.size() + 2));
  }
  int64_t Scratch() const { return Figure("bytes of scratch"); }
  int64_t Overwritten() const { return Figure("inputs overwritten"); }

  static std::vector<Array> ReadAll(In tensors) {
    std::vector<Array> arrays;
    for (const Tensor& tensor : tensors) {
      arrays.push_back(Must(Array::Read(kForever, tensor)));
    }
    return arrays;
  }

  LogRecorder log_;
  const mortise_host_config config_{sizeof config_, log_.service(), nullptr};
  const Host host_ = NewHost({}, 0, &config_);
  const Place reference_ = ReferencePlace();
  Place cpu_;
  std::string explanation_;
};

TEST_F(CpuGraph, AChainTakesBroadcastsCastsAndSeveralOutputs) {
  // Rows shorter than a vector, longer than a tile, and enough for threads.
  for (const Shape& s : {Shape{2, 3, 5}, {2, 2, 2500}, {5, 90, 70}}) {
    const auto formula = [](OpChain& ops, In x) {
      const Tensor sum = ops("Add", {ops("Exp", {x[0]}), x[1]});
      const Tensor scaled = ops("Mul", {As(ops, x[3], kFloat32), x[2]});
      const Tensor less = ops("Less", {x[0], x[2]});
      return Out{ops("Select", {less, sum, scaled}), less, sum};
    };
    EXPECT_EQ(Steps({{s}, {{s[2]}}, {{s[0], 1, 1}}, {s, kInt8, 9}}, formula),
              "Cast+Mul+Exp+Add+Less+Select");
    EXPECT_EQ(Scratch(), 0);
  }
}

TEST_F(CpuGraph, AChainGoesThroughAReshapeUnlessTheBroadcastsClash) {
  const auto formula = [](OpChain& ops, In x) {
    const Tensor y =
        Reshape(ops, ops("Add", {x[0], x[1]}), {-1, ShapeOf(x[2])[0]});
    return Out{ops("Mul", {y, x[2]})};
  };
  EXPECT_EQ(Steps({{{6, 12}}, {{12}}, {{4}}}, formula), "Add+Mul");
  EXPECT_EQ(Steps({{{6, 12}}, {{12}}, {{8}}}, formula), "Add, Mul");
}

TEST_F(CpuGraph, AChainEndsWhereAResultIsReadInAnotherOrder) {
  EXPECT_EQ(Steps({{{9, 9}}},
                  [](OpChain& ops, In x) {
                    const Tensor y = ops("Exp", {x[0]});
                    return Out{ops("Sub", {y, Permute(ops, y, {1, 0})})};
                  }),
            "Exp, Copy, Sub");
  EXPECT_EQ(Steps({{{9, 9}}},
                  [](OpChain& ops, In x) {
                    const Tensor y = ops("Exp", {x[0]});
                    return Out{ops("Sub", {y, Cut(ops, y, {8, 0}, {1, 9})})};
                  }),
            "Exp, Sub");
}

TEST_F(CpuGraph, AChainReadsSlicesWhereTheyLie) {
  EXPECT_EQ(Steps({{{7, 40}}},
                  [](OpChain& ops, In x) {
                    return Out{ops(
                        "Mul", {ops("Tanh", {Cut(ops, x[0], {1, 3}, {6, 17})}),
                                Cut(ops, x[0], {0, 20}, {6, 17})})};
                  }),
            "Tanh+Mul");
}

TEST_F(CpuGraph, NarrowDTypesRoundAndWrapAtEachOp) {
  const auto formula = [](OpChain& ops, In x) {
    const Tensor square = ops("Mul", {x[0], x[0]});
    return Out{ops("Maximum", {ops("Mul", {square, x[0]}), x[1]})};
  };
  for (const DType dtype : {kInt8, kFloat16, kBFloat16}) {
    EXPECT_THAT(Steps({{{3, 50}, dtype, 30}, {{3, 50}, dtype, 30}}, formula,
                      false, kWhole),
                Not(HasSubstr(",")));
  }
}

TEST_F(CpuGraph, ASmallConstantPowerIsAProduct) {
  const auto steps = [&](double power) {
    return Steps({{{40}}}, [=](OpChain& ops, In x) {
      return Out{ops("Neg", {ops("Pow", {x[0], ops.Scalar(power, kFloat32)})})};
    });
  };
  EXPECT_EQ(steps(2), "Mul+Neg");
  EXPECT_EQ(steps(3), "Mul+Mul+Neg");
  EXPECT_THAT(steps(2.5), HasSubstr("Pow"));
}

TEST_F(CpuGraph, ALongChainIsCutIntoStepsThatWorkInPlace) {
  const std::string steps = Steps({{{100}}}, [](OpChain& ops, In x) {
    Tensor y = x[0];
    for (int i = 0; i < 60; ++i) y = ops("Tanh", {ops("Add", {y, x[0]})});
    return Out{y};
  });
  EXPECT_EQ(std::ranges::count(steps, ','), 2);
  EXPECT_EQ(Scratch(), 0);
}

TEST_F(CpuGraph, TheGradientOfANormIsOneChain) {
  const auto formula = [](OpChain& ops, In x) {
    const Tensor unit = ops("Mul", {ops("Sub", {x[0], x[2]}), x[3]});
    const Tensor g = ops("Mul", {x[1], unit});
    const Tensor mean = ops("Mul", {Fold(ops, "Mean", g, {-1}), x[3]});
    const Tensor most = ops("Neg", {Fold(ops, "Max", g, {-1})});
    return Out{ops("Sub", {ops("Mul", {unit, mean}), most}),
               Fold(ops, "Mean", g, {0, 1}, 0), mean};
  };
  for (const Shape& s :
       {Shape{1, 2, 2}, {3, 7, 33}, {2, 170, 100}, {1, 3, 4096}}) {
    const Shape rows{s[0], s[1], 1};
    EXPECT_EQ(Steps({{s}, {s}, {rows}, {rows}}, formula),
              "Sub+Mul+Mul+Mean+Mul+Max+Neg+Mul+Sub+Mean");
  }
  const Shape rows{1, 2, 1};
  EXPECT_THAT(Steps({{{1, 2, 4097}}, {{1, 2, 4097}}, {rows}, {rows}}, formula),
              HasSubstr(", Mean, "));
}

TEST_F(CpuGraph, ASumOfRowsIsReadOnlyByALaterStep) {
  EXPECT_EQ(Steps({{{50, 6}}},
                  [](OpChain& ops, In x) {
                    const Tensor y = ops("Exp", {x[0]});
                    return Out{ops("Div", {y, Fold(ops, "Sum", y, {0})})};
                  }),
            "Exp+Sum, Div");
}

TEST_F(CpuGraph, AProductTakesItsEpilogue) {
  for (const int64_t m : {1, 7, 150}) {
    const Inputs inputs = {{{m, 20}}, {{20, 90}}, {{90}}, {{m, 90}}};
    EXPECT_EQ(
        Steps(inputs,
              [](OpChain& ops, In x) {
                const Tensor y = ops("MatMul", {x[0], x[1]});
                const Tensor z = ops("BiasAdd", {ops("Mul", {y, x[2]}), x[2]});
                return Out{ops("Relu", {ops("Add", {x[3], z})})};
              }),
        "MatMul+scale+bias+residual+relu");
    EXPECT_EQ(
        Steps(
            inputs,
            [](OpChain& ops, In x) {
              const Tensor y = ops("Add", {ops("MatMul", {x[0], x[1]}), x[2]});
              return Out{ops("Mul", {ops("Gelu", {y}), x[3]})};
            }),
        "MatMul+bias+Gelu+Mul");
    EXPECT_EQ(Scratch(), 0);
  }
}

TEST_F(CpuGraph, AStepOfGradientDescentIsAScaleAndAResidual) {
  const auto steps = [&](bool descends) {
    return Steps(
        {{{9, 5}}, {{5, 12}}, {{}}, {{9, 12}}}, [=](OpChain& ops, In x) {
          const Tensor y = ops("Mul", {x[2], ops("MatMul", {x[0], x[1]})});
          return Out{descends ? ops("Sub", {x[3], y}) : ops("Sub", {y, x[3]})};
        });
  };
  EXPECT_EQ(steps(true), "Copy, Neg, MatMul+scale+residual");
  EXPECT_EQ(steps(false), "Copy, MatMul+scale+Sub");
}

TEST_F(CpuGraph, AConstantConditionSelectsNothing) {
  for (const double holds : {0, 1}) {
    EXPECT_EQ(Steps({{{3, 4}}, {{4}}},
                    [=](OpChain& ops, In x) {
                      const Tensor y =
                          ops("Select", {ops.Scalar(holds, kBool), x[0], x[1]});
                      return Out{ops("Add", {y, x[0]})};
                    }),
              "Add");
  }
}

TEST_F(CpuGraph, AProductKeepsASumThatOthersRead) {
  EXPECT_EQ(Steps({{{9, 5}}, {{5, 12}}, {{12}}},
                  [](OpChain& ops, In x) {
                    const Tensor y = ops("MatMul", {x[0], x[1]});
                    const Tensor z = Reshape(ops, y, {3, 3, 12});
                    return Out{ops("Add", {z, x[2]}), ops("Softmax", {y})};
                  }),
            "MatMul+Add, Softmax");
}

TEST_F(CpuGraph, ABiasAlongTheRowsOfAProductIsNoBias) {
  EXPECT_EQ(Steps({{{9, 9}}, {{9, 9}}, {{9, 1}}},
                  [](OpChain& ops, In x) {
                    return Out{ops("Add", {ops("MatMul", {x[0], x[1]}), x[2]})};
                  }),
            "MatMul+Add");
}

TEST_F(CpuGraph, AProductIsWrittenInTheOrderOfItsTranspose) {
  const auto transposed = [&](const Inputs& inputs, const Integers& perm) {
    return Steps(inputs, [&](OpChain& ops, In x) {
      return Out{Permute(ops, ops("MatMul", {x[0], x[1]}), perm)};
    });
  };
  EXPECT_EQ(transposed({{{2, 20, 5}}, {{5, 7}}}, {0, 2, 1}), "MatMul");
  EXPECT_EQ(transposed({{{2, 3, 4, 5}}, {{3, 5, 6}}}, {0, 2, 1, 3}), "MatMul");
}

TEST_F(CpuGraph, AProductWidensItsWeightsItself) {
  const auto dequantized = [&](const Shape& scales) {
    return Steps(
        {{{5, 40}}, {{30, 40}, kUInt8, 9}, {scales}, {scales, kUInt8, 4}},
        [](OpChain& ops, In x) {
          const Tensor w = ops("Dequantize", {x[1], x[2], x[3]});
          return Out{ops("MatMul", {x[0], w}, {{"transpose_b", 1}})};
        },
        false, kWhole);
  };
  EXPECT_EQ(dequantized({30, 1}), "Cast, MatMul");
  EXPECT_THAT(dequantized({}), Not(HasSubstr("Dequantize")));
  EXPECT_THAT(dequantized({40}), HasSubstr("Dequantize"));
  EXPECT_EQ(Steps({{{5, 40}}, {{40, 30}, kFloat16}},
                  [](OpChain& ops, In x) {
                    return Out{ops("MatMul", {x[0], As(ops, x[1], kFloat32)})};
                  }),
            "MatMul");
}

TEST_F(CpuGraph, OnlyTheRowsThatAreGatheredAreDequantized) {
  for (const Shape& scales : {Shape{}, {500, 1}, {16}}) {
    Steps(
        {{{500, 16}, kInt8}, {scales}, {scales, kInt8}, {{2, 3}, kInt32, 500}},
        [](OpChain& ops, In x) {
          return Out{
              ops("Gather", {ops("Dequantize", {x[0], x[1], x[2]}), x[3]})};
        },
        false, kWhole);
    EXPECT_LT(Scratch(), 1000) << explanation_;
  }
}

TEST_F(CpuGraph, ImagesStayChannelsLastBetweenConvolutions) {
  const Attribute nchw{"data_format", "NCHW"};
  const std::string steps = Steps(
      {{{2, 3, 9, 8}}, {{3, 3, 3, 4}}, {{4}}, {{1, 1, 8, 5}}},
      [&](OpChain& ops, In x) {
        Tensor y = ops("BiasAdd", {Convolve(ops, x[0], x[1]), x[2]}, {nchw});
        y = ops("BatchNorm", {y, x[2], x[2], x[2], x[2]},
                {nchw, {"epsilon", 1.0}});
        y = ops("MaxPool", {y}, {nchw, {"window", Integers{2, 2}}});
        y = ops("Pad", {y}, {{"paddings", Integers{0, 0, 0, 0, 1, 2, 3, 0}}});
        y = ops("Resize", {y}, {nchw, {"size", Integers{6, 5}}});
        y = ops("Concat", {y, ops("Tanh", {y})}, {{"axis", 1}});
        return Out{Fold(ops, "Mean", Convolve(ops, y, x[3]), {2, 3}, 0)};
      });
  EXPECT_THAT(steps, ::testing::StartsWith("Copy, "));
  EXPECT_THAT(steps, ::testing::EndsWith(
                         "Conv2D+bias+BatchNorm, MaxPool, Pad, Resize, Tanh, "
                         "Concat, Conv2D, Mean"));
}

TEST_F(CpuGraph, AResidualBlockIsItsConvolutions) {
  EXPECT_EQ(Steps({{{1, 4, 5, 6}}, {{3, 3, 4, 4}}, {{1, 1, 4, 4}}},
                  [](OpChain& ops, In x) {
                    const Tensor y = Convolve(ops, x[0], x[1]);
                    const Tensor z = Convolve(ops, x[0], x[2]);
                    return Out{ops("Relu", {ops("Add", {y, z})})};
                  }),
            "Copy, Conv2D, Conv2D+residual+relu, Copy");
}

TEST_F(CpuGraph, HeadsAreSplitAndJoinedWithoutACopy) {
  for (const int64_t tokens : {1, 11}) {
    const auto formula = [=](OpChain& ops, In x) {
      const Tensor all = ops("MatMul", {x[0], x[1]});
      const auto heads = [&](int64_t start) {
        const Tensor part = Cut(ops, all, {0, 0, start}, {-1, -1, 12});
        return Permute(ops, Reshape(ops, part, {2, tokens, 3, 4}),
                       {0, 2, 1, 3});
      };
      const Tensor y = ops("Attention", {heads(0), heads(12), heads(24), x[2],
                                         ops.Scalar(0, kInt32)});
      const Tensor joined =
          Reshape(ops, Permute(ops, y, {0, 2, 1, 3}), {2, tokens, 12});
      return Out{ops("MatMul", {joined, x[1]})};
    };
    EXPECT_EQ(Steps({{{2, tokens, 12}}, {{12, 36}}, {{tokens}}}, formula),
              "MatMul, Attention, MatMul");
  }
}

TEST_F(CpuGraph, ACacheIsUpdatedInPlaceUnlessItsOldValueIsWanted) {
  const Inputs inputs = {{{2, 9, 4}}, {{2, 1, 4}}, {{3}, kInt32, 1}};
  const auto update = [](OpChain& ops, In x) {
    const Tensor cache = ops("UpdateSlice", x);
    return Out{cache, ops("Softmax", {cache})};
  };
  Steps(inputs, update, true);
  EXPECT_EQ(Overwritten(), 1);
  Steps(inputs, update, false);
  EXPECT_EQ(Overwritten(), 0);

  // The old value is read later through a view, or is itself the update.
  Steps(
      inputs,
      [](OpChain& ops, In x) {
        const Tensor cache = ops("UpdateSlice", x);
        return Out{cache, ops("Concat",
                              {Cut(ops, x[0], {0, 0, 0}, {1, 9, 4}), cache})};
      },
      true);
  EXPECT_EQ(Overwritten(), 0);
  Steps(
      inputs,
      [](OpChain& ops, In x) {
        return Out{ops("UpdateSlice",
                       {x[0], Cut(ops, x[0], {0, 1, 0}, {1, 8, 4}), x[2]})};
      },
      true);
  EXPECT_EQ(Overwritten(), 0);
}

TEST_F(CpuGraph, TwoScattersInARowShareADonatedInput) {
  Steps(
      {{{9, 4}}, {{3, 1}, kInt64, 9}, {{3, 4}}},
      [](OpChain& ops, In x) {
        const Attribute add{"reduction", "add"};
        return Out{
            ops("ScatterNd", {ops("ScatterNd", x, {add}), x[1], x[2]}, {add})};
      },
      true);
  EXPECT_EQ(Overwritten(), 1);
  EXPECT_EQ(Scratch(), 0);
}

TEST_F(CpuGraph, AnOptimizerStepOverwritesItsState) {
  const Shape s{300, 70};
  EXPECT_THAT(Steps(
                  {{s}, {s}, {s}, {s}},
                  [](OpChain& ops, In x) {
                    const Tensor m = ops("Add", {x[1], x[3]});
                    const Tensor v = ops("Add", {x[2], ops("Exp", {x[3]})});
                    return Out{ops("Sub", {x[0], ops("Div", {m, v})}), m, v};
                  },
                  true),
              Not(HasSubstr(",")));
  EXPECT_EQ(Overwritten(), 3);
}

TEST_F(CpuGraph, AResultOverwritesOnlyAnInputThatItIsMadeFrom) {
  Steps(
      {{{40}}, {{40}, kInt8}},
      [](OpChain& ops, In x) {
        const Tensor apart = As(ops, x[1], kFloat32);
        return Out{ops("Less", {apart, ops("Exp", {x[0]})}), apart};
      },
      true);
  EXPECT_EQ(Overwritten(), 1);  // The bools take the place of x[1].
}

TEST_F(CpuGraph, ALaunchEndsWhenItsDeadlinePasses) {
  const auto inputs = DrawInputs(cpu_, {{}, {{{1 << 22}}}}, kFractions);
  const auto formula = [](OpChain& ops, In x) {
    Tensor y = x[0];
    for (int i = 0; i < 2000; ++i) y = ops("Sin", {y});
    return Out{y};
  };
  EXPECT_ERROR(Call(inputs, 1, formula, false,
                    Context().WithTimeout(std::chrono::milliseconds(300))),
               DEADLINE_EXCEEDED);
}

TEST_F(CpuGraph, AnEpilogueNeverOverwritesAFactor) {
  for (const char* op : {"Add", "Sub"}) {
    Steps(
        {{{130, 130}}, {{130, 130}}},
        [&](OpChain& ops, In x) {
          return Out{ops(op, {x[0], ops("MatMul", x)})};
        },
        true, kWhole);
    EXPECT_EQ(Overwritten(), 0);
    Steps(
        {{{130, 130}}, {{130, 130}}},
        [&](OpChain& ops, In x) {
          return Out{ops(op, {x[0], ops("MatMul", {x[1], x[1]})})};
        },
        true, kWhole);
    EXPECT_EQ(Overwritten(), 1);
  }
}

TEST_F(CpuGraph, BitcastsChangeTheSizeOfElements) {
  Steps(
      {{{3, 9}, kInt8}},
      [](OpChain& ops, In x) {
        const Tensor words = ops("Bitcast", {Cut(ops, x[0], {0, 1}, {3, 8})},
                                 {{"dtype", "int32"}});
        const Tensor last = Cut(ops, ops("Neg", {words}), {1, 0}, {2, 2});
        return Out{ops("Abs", {ops("Bitcast", {last}, {{"dtype", "int16"}})})};
      },
      false, kWhole);
}

TEST_F(CpuGraph, TensorsMayBeEmpty) {
  Steps({{{4, 0}}, {{0, 3}}, {{3}}}, [](OpChain& ops, In x) {
    const Tensor y = ops("Add", {ops("MatMul", {x[0], x[1]}), x[2]});
    const Tensor none = ops("Exp", {Reshape(ops, x[0], {0, 3})});
    return Out{ops("Concat", {none, y}), none, Fold(ops, "Sum", none, {0})};
  });
}

TEST_F(CpuGraph, SmallStepsOfALargeGraphAreRightOnThreads) {
  Steps(
      {{{1 << 17}}, {{201, 70}}, {{70, 21}}},
      [](OpChain& ops, In x) {
        const Tensor y = ops("MatMul", {x[1], x[2]});
        const Tensor z = ops("ReluGrad", {x[1], x[1]});
        return Out{Fold(ops, "Max", x[0], {0}), Fold(ops, "Sum", z, {0}),
                   ops("Concat", {y, z}, {{"axis", 1}})};
      },
      false, kWhole);
}

TEST_F(CpuGraph, AnErrorNamesItsOp) {
  const auto inputs = DrawInputs(cpu_, {{}, {{{5}, kInt32, 1}}}, kWhole);
  EXPECT_ERROR(Call(inputs, 1,
                    [](OpChain& ops, In x) {
                      return Out{ops("Div", {x[0], ops("Neg", {x[0]})})};
                    }),
               INVALID_ARGUMENT, "Div: ", "divisor is 0");
  EXPECT_ERROR(Call(inputs, 1,
                    [](OpChain& ops, In x) {
                      return Out{ops("Gather", {ops("Neg", {x[0]}),
                                                ops.Scalar(5, kInt32)})};
                    }),
               INVALID_ARGUMENT, "Gather: ", "axis of size 5");
}

// A random formula of the ops that the compiler folds or fuses. Its values stay
// small and whole, so any order of summing gives the same bits.
Out RandomFormula(uint64_t seed, OpChain& ops, In x) {
  std::mt19937_64 random(seed);
  const auto below = [&](size_t bound) {
    return static_cast<int64_t>(random() % bound);
  };
  Out values = x;
  // Mostly a recent one, so that ops follow each other.
  const auto pick = [&] {
    const size_t recent = below(3) == 0 ? values.size() : 2;
    return values[values.size() - 1 - below(recent)];
  };
  // Every value is broadcast to [6, 6, 6].
  const auto whole = [&](const Tensor& y) {
    return ops("BroadcastTo", {y}, {{"shape", Integers{6, 6, 6}}});
  };
  const auto bounded = [&](const Tensor& y) {
    return ops("Mod", {y, ops.Scalar(7, kFloat32)});
  };
  for (int64_t step = 2 + below(14); step > 0 && ops.status().ok(); --step) {
    const Tensor a = pick();
    const Tensor b = pick();
    Integers axes{0, 1, 2};
    std::ranges::shuffle(axes, random);
    Integers begin(3), size(3, -1);
    begin[axes[0]] = below(6);
    size[axes[0]] = 1;
    constexpr const char* kBinary[] = {"Add", "Add", "Sub", "Maximum"};
    constexpr const char* kFolds[] = {"Sum", "Max"};
    switch (below(12)) {
      case 0:
        values.push_back(Permute(ops, a, axes));
        break;
      case 1:
        values.push_back(Cut(ops, whole(a), begin, size));
        break;
      case 2:
        axes.resize(1 + below(2));
        values.push_back(bounded(Fold(ops, kFolds[below(2)], a, axes)));
        break;
      case 3:
        values.push_back(ops("MatMul", {bounded(whole(a)), bounded(whole(b))},
                             {{"transpose_b", below(2)}}));
        break;
      case 4:
        values.push_back(ops("Relu", {a}));
        break;
      case 5:
        values.push_back(bounded(ops("Mul", {a, bounded(b)})));
        break;
      case 6: {
        const Tensor y = Reshape(ops, whole(a), {below(2) ? 4 : 18, -1});
        const Tensor first = Cut(ops, y, {0, 0}, {1, -1});
        values.push_back(Reshape(ops, ops("Sub", {y, first}), {6, 6, 6}));
        break;
      }
      case 7: {
        const Tensor start =
            ops("Fill", {}, {{"shape", Integers{3}}, {"dtype", "int32"}});
        values.push_back(ops("UpdateSlice", {whole(a), b, start}));
        break;
      }
      default:
        values.push_back(ops(kBinary[below(4)], {a, b}));
    }
  }
  return {values.back(), pick(), pick()};
}

TEST_F(CpuGraph, RandomFormulasGiveTheReferencesValues) {
  const Inputs inputs = {{{1, 1, 6}}, {{6, 6, 1}}, {{6, 6, 6}}, {{6, 6, 6}}};
  int64_t overwritten = 0;
  for (uint64_t seed = 0; seed < Rounds(300) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const std::string steps =
        Steps(inputs, std::bind_front(RandomFormula, seed), true, kWhole);
    if (!steps.empty()) overwritten += Overwritten();
  }
  EXPECT_GT(overwritten, Rounds(50));
}

}  // namespace
}  // namespace mortise::trials
