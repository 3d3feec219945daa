// RNN, GRU and LSTM, with their steps unrolled.

#include <algorithm>

#include "translations/table.h"

namespace mortise::onnx {
namespace {

using Names = std::vector<std::string>;

// The weights and activations of one direction.
struct Cell {
  // Gives the columns of x that belong to `count` gates, from `first` on.
  Expr Gates(const Expr& x, int64_t first, int64_t count = 1) const {
    return x.Slice(-1, first * width, count * width);
  }
  Expr Activated(size_t which, const Expr& x) const {
    return x.Apply(activations[which].c_str());
  }

  int64_t width;
  Expr recurrence;  // [gates * width, width]
  Expr bias;        // Of the recurrence. It has no value if it is left out.
  Expr peepholes;   // Likewise.
  Names activations;
};

// Gives the next state from the last, and from the input times its weights.
using Step = Exprs (*)(const Use&, const Cell&, const Expr& input,
                       const Exprs& state);

Expr Recurred(const Cell& cell, const Expr& hidden) {
  return hidden.MatMul(cell.recurrence, false, true).Biased(cell.bias);
}

Exprs RnnStep(const Use&, const Cell& cell, const Expr& input,
              const Exprs& state) {
  return {cell.Activated(0, input + Recurred(cell, state[0]))};
}

Exprs GruStep(const Use& u, const Cell& cell, const Expr& input,
              const Exprs& state) {
  const Expr& hidden = state[0];
  const Expr own = Recurred(cell, hidden);
  const Expr gates =
      cell.Activated(0, cell.Gates(input, 0, 2) + cell.Gates(own, 0, 2));
  const Expr update = cell.Gates(gates, 0), reset = cell.Gates(gates, 1);
  const Expr recalled = u.Flag("linear_before_reset")
                            ? reset * cell.Gates(own, 2)
                            : cell.Gates(Recurred(cell, reset * hidden), 2);
  const Expr fresh = cell.Activated(1, cell.Gates(input, 2) + recalled);
  return {(1 - update) * fresh + update * hidden};
}

// The gates are in the order input, output, forget and cell.
Exprs LstmStep(const Use&, const Cell& cell, const Expr& input,
               const Exprs& state) {
  const Expr sums = input + Recurred(cell, state[0]);
  const auto gate = [&](int64_t which, const Expr& memory) {
    const Expr sum = cell.Gates(sums, which);
    return cell.Activated(
        0, cell.peepholes ? sum + cell.Gates(cell.peepholes, which) * memory
                          : sum);
  };
  const Expr memory =
      gate(2, state[1]) * state[1] +
      gate(0, state[1]) * cell.Activated(1, cell.Gates(sums, 3));
  return {gate(1, memory) * cell.Activated(2, memory), memory};
}

// Runs one direction over x, which is [steps, batch, inputs]. It gives the
// output of each step, and then each part of the last state.
Exprs RunDirection(const Use& u, const Expr& x, int64_t direction,
                   const Names& activations, Exprs state, Step step) {
  const int64_t steps = x.size(0), columns = u[1].size(1);
  const Expr biases = u.has(3) ? u[3].At(0, direction) : Expr();
  const Cell cell{u[2].size(2), u[2].At(0, direction),
                  biases ? biases.Slice(0, columns, columns) : Expr(),
                  u.has(7) ? u[7].At(0, direction) : Expr(), activations};
  const Expr inputs =
      x.MatMul(u[1].At(0, direction), false, true)
          .Biased(biases ? biases.Slice(0, 0, columns) : Expr());
  const Expr lengths = u.has(4) ? u[4].Unsqueeze(1) : Expr();
  const bool backward = direction == 1 || u.Text("direction") == "reverse";
  Exprs outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t t = backward ? steps - 1 - i : i;
    Exprs next = step(u, cell, inputs.At(0, t), state);
    outputs[t] = next[0];
    if (lengths) {
      const Expr goes_on = lengths > static_cast<double>(t);
      outputs[t] = Where(goes_on, next[0], 0);
      for (size_t j = 0; j < next.size(); ++j) {
        next[j] = Where(goes_on, next[j], state[j]);
      }
    }
    state = std::move(next);
  }
  // As in ONNX Runtime, an empty sequence ends in a state of zeros.
  for (Expr& part : state) {
    if (lengths) part = Where(lengths > 0, part, 0);
  }
  state.insert(state.begin(), steps > 0
                                  ? Stack(outputs, 0)
                                  : x.Filled({0, x.size(1), cell.width}, 0));
  return state;
}

// `standard` has the activations of one direction.
Exprs Recur(const Use& u, const Names& standard, size_t state_parts,
            Step step) {
  const int64_t batch_first = u.Flag("layout");
  const Expr x = u[0].OfRank(3).MoveAxis(batch_first, 0);
  const int64_t directions = u.Text("direction") == "bidirectional" ? 2 : 1;
  const int64_t width = u[2].OfRank(3).size(2), each = std::ssize(standard);
  u.Require(
      u.Integer("hidden_size", width) == width && u[2].size(0) == directions,
      "R does not suit hidden_size and direction");
  const Names* stated = u.node().Find<Names>("activations");
  u.Require(!stated || std::ssize(*stated) >= directions * each,
            "there are too few activations");
  std::vector<Exprs> results(1 + state_parts);
  for (int64_t direction = 0; direction < directions; ++direction) {
    Exprs state;
    for (size_t i = 5; i < 5 + state_parts; ++i) {
      state.push_back(u.has(i) ? u[i].At(batch_first, direction)
                               : x.Filled({x.size(1), width}, 0));
    }
    const Names activations =
        stated ? Names(stated->begin() + direction * each,
                       stated->begin() + (direction + 1) * each)
               : standard;
    const Exprs own = RunDirection(u, x, direction, activations, state, step);
    for (size_t i = 0; i < own.size(); ++i) results[i].push_back(own[i]);
  }
  Exprs y = {Stack(results[0], 1).MoveAxis(2, batch_first ? 0 : 2)};
  for (size_t i = 1; i < results.size(); ++i) {
    y.push_back(Stack(results[i], batch_first));
  }
  return y;
}

bool HasOtherActivation(const Node& node) {
  return std::ranges::any_of(
      node.Get<Names>("activations", {}), [](const std::string& name) {
        return name != "Sigmoid" && name != "Tanh" && name != "Relu";
      });
}

Exprs Rnn(const Use& u) { return Recur(u, {"Tanh"}, 1, RnnStep); }

Exprs Gru(const Use& u) { return Recur(u, {"Sigmoid", "Tanh"}, 1, GruStep); }

Exprs Lstm(const Use& u) {
  return Recur(u, {"Sigmoid", "Tanh", "Tanh"}, 2, LstmStep);
}

}  // namespace

void AddRecurrent(Table& table) {
  constexpr const char* kRecurrence =
      "activations direction=forward|reverse|bidirectional hidden_size layout";
  table.Add("RNN", 7, 22, Rnn)
      .Takes(kRecurrence)
      .Widened()
      .Unless("an activation is not Sigmoid, Tanh or Relu", HasOtherActivation);
  table.Add("GRU", 7, 22, Gru)
      .Takes(kRecurrence)
      .Takes("linear_before_reset")
      .Widened()
      .Unless("an activation is not Sigmoid, Tanh or Relu", HasOtherActivation);
  table.Add("LSTM", 7, 22, Lstm)
      .Takes(kRecurrence)
      .Takes("input_forget=0")
      .Widened()
      .Unless("an activation is not Sigmoid, Tanh or Relu", HasOtherActivation);
}

}  // namespace mortise::onnx
