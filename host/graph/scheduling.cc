// Turns a Dataflow's stages into a Schedule: compiles the groups, and plans the
// memory between the steps.

#include <algorithm>
#include <numeric>

#include "graph/passes.h"
#include "graph/rewriter.h"
#include "graph/schedule.h"
#include "runtime/hardware.h"

namespace mortise::host {
namespace {

// Constants of up to this size are folded before patterns are looked for, which
// need the numbers among them. The rest wait, since a pattern may spare them.
constexpr uint64_t kFoldedFirst = 64;

// Notes at each step which slots no later step needs, so that a call holds each
// tensor no longer than eager code would.
void FindLastUses(Schedule& schedule) {
  std::vector<bool> is_needed(schedule.slot_count);
  for (const size_t slot : schedule.outputs) is_needed[slot] = true;
  for (const auto& [slot, constant] : schedule.constants) {
    is_needed[slot] = true;
  }
  for (auto step = schedule.steps.rbegin(); step != schedule.steps.rend();
       ++step) {
    const auto use = [&](size_t slot) {
      if (!is_needed[slot]) step->finished.push_back(slot);
      is_needed[slot] = true;
    };
    for (size_t i = 0; i < step->output_count; ++i) use(step->first_output + i);
    for (const size_t slot : step->inputs) use(slot);
  }
}

// Finds memory that a step can use again for its output: an input of the kernel
// before it, which nothing needs afterwards. The step must take that kernel's
// result. If the kernel fails late and spoils the memory, this step would then
// have failed anyway.
void FindSpares(Schedule& schedule) {
  for (size_t i = 1; i < schedule.steps.size(); ++i) {
    Schedule::Step &before = schedule.steps[i - 1], &step = schedule.steps[i];
    if (!before.key || !step.key ||
        !std::count(step.inputs.begin(), step.inputs.end(),
                    before.first_output)) {
      continue;
    }
    const auto input =
        std::find_if(before.finished.begin(), before.finished.end(),
                     [&](size_t slot) { return slot < before.first_output; });
    if (input == before.finished.end()) continue;
    step.spare = *input;
    before.finished.erase(input);
  }
}

class Scheduler {
 public:
  Scheduler(const Context& context, Hardware& place, const Dataflow& flow,
            const std::vector<bool>& donated)
      : context_(context),
        place_(place),
        flow_(flow),
        donated_(donated),
        excerpter_(flow),
        slot_of_(flow.values.size(), kNoId),
        schedule_{.place = place.self(), .slot_count = flow.input_count} {
    std::iota(slot_of_.data(), slot_of_.data() + flow.input_count, 0);
  }

  absl::StatusOr<Schedule> Run(const std::vector<Stage>& stages) && {
    Survey(stages);
    for (size_t i = 0; i < stages.size(); ++i) {
      for (const size_t node : stages[i].singles) AddSingle(node);
      MORTISE_RETURN_IF_ERROR(AddGroup(stages[i].group, GroupTime(i)));
    }
    for (const size_t id : flow_.outputs) {
      schedule_.outputs.push_back(SlotOf(id));
    }
    FindLastUses(schedule_);
    FindSpares(schedule_);
    schedule_.held_bytes += schedule_.steps.size() * sizeof(Schedule::Step);
    place_.core->Count(Cat(place_.name, ".graph.single"), single_count_);
    return std::move(schedule_);
  }

 private:
  // A stage's single ops run at one time, and its group at the next.
  static size_t GroupTime(size_t stage) { return 2 * stage + 1; }

  static bool Views(const Dataflow::Node& node) {
    return !node.is_opaque && IsView(node.op);
  }

  // Works out which values must exist as tensors, and how long each one's
  // memory is needed. A group never copies a value just to give it another
  // shape: it gives the value, and the host makes the view.
  void Survey(const std::vector<Stage>& stages) {
    std::vector<size_t> time_of(flow_.nodes.size());
    for (size_t i = 0; i < stages.size(); ++i) {
      for (const size_t node : stages[i].singles) time_of[node] = 2 * i;
      for (const size_t node : stages[i].group) time_of[node] = GroupTime(i);
    }
    owner_of_.resize(flow_.values.size());
    std::iota(owner_of_.begin(), owner_of_.end(), 0);
    for (const Dataflow::Node& node : flow_.nodes) {
      if (Views(node)) owner_of_[node.outputs[0]] = owner_of_[node.inputs[0]];
    }
    needed_until_.resize(flow_.values.size());
    is_tensor_.resize(flow_.values.size());
    is_used_inside_.resize(flow_.values.size());
    for (const size_t id : flow_.outputs) {
      is_tensor_[id] = true;
      needed_until_[owner_of_[id]] = kNoId;
    }
    for (size_t i = flow_.nodes.size(); i-- > 0;) {
      const Dataflow::Node& node = flow_.nodes[i];
      const size_t first = node.outputs[0];
      const bool is_single = time_of[i] % 2 == 0;
      // A compiler may drop a node whose results go nowhere, with its checks.
      if (std::none_of(node.outputs.begin(), node.outputs.end(),
                       [&](size_t id) {
                         return is_tensor_[id] || is_used_inside_[id];
                       })) {
        is_tensor_[first] = true;
      }
      for (const size_t id : node.inputs) {
        size_t& until = needed_until_[owner_of_[id]];
        until = std::max(until, time_of[i]);
        const size_t producer = flow_.values[id].producer;
        if (is_single || producer == kNoId || time_of[producer] != time_of[i] ||
            (Views(node) && is_tensor_[first])) {
          is_tensor_[id] = true;
        }
        if (!Views(node) || is_used_inside_[first]) {
          is_used_inside_[id] =
              is_used_inside_[id] ||
              (producer != kNoId && time_of[producer] == time_of[i]);
        }
      }
    }
  }

  size_t SlotOf(size_t id) {
    if (slot_of_[id] == kNoId) {
      assert(flow_.values[id].constant);
      slot_of_[id] = schedule_.slot_count++;
      schedule_.constants.emplace_back(slot_of_[id], flow_.values[id].constant);
    }
    return slot_of_[id];
  }

  void AddStep(Schedule::Step step, const Ids& inputs, const Ids& outputs) {
    for (const size_t id : inputs) step.inputs.push_back(SlotOf(id));
    step.first_output = schedule_.slot_count;
    step.output_count = outputs.size();
    for (const size_t id : outputs) slot_of_[id] = schedule_.slot_count++;
    schedule_.steps.push_back(std::move(step));
  }

  void AddSingle(size_t index) {
    const Dataflow::Node& node = flow_.nodes[index];
    Schedule::Step step{
        .definition = node.definition, .op = node.op, .origin = node.origin};
    if (Views(node)) {
      step.view = flow_.type(node.outputs[0]);
    } else {
      ++single_count_;
      if (!node.is_opaque) {
        step.key.emplace().Describe(*node.definition, node.op,
                                    flow_.TypesOf(node.inputs));
      }
    }
    AddStep(std::move(step), node.inputs, node.outputs);
  }

  // Donates each input whose memory nothing needs after this group, and which
  // is the group's only way to that memory.
  void Donate(Excerpt& excerpt, size_t time) const {
    std::unordered_map<size_t, size_t> ways;
    for (const uint64_t input : excerpt.graph.inputs) {
      ++ways[owner_of_[excerpt.ids[input]]];
    }
    for (const uint64_t input : excerpt.graph.inputs) {
      const size_t owner = owner_of_[excerpt.ids[input]];
      if (needed_until_[owner] == time && ways[owner] == 1 &&
          (owner < flow_.input_count ? donated_[owner]
                                     : !flow_.values[owner].constant)) {
        excerpt.graph.values[input].kind = Graph::kDonated;
      }
    }
  }

  absl::Status AddGroup(const std::vector<size_t>& nodes, size_t time) {
    std::vector<size_t> compiled, views;
    for (const size_t index : nodes) {
      const Dataflow::Node& node = flow_.nodes[index];
      const size_t first = node.outputs[0];
      if (!Views(node) || is_used_inside_[first]) compiled.push_back(index);
      if (Views(node) && is_tensor_[first]) {
        views.push_back(index);
        is_tensor_[first] = false;
      }
    }
    if (!compiled.empty()) {
      Excerpt excerpt = excerpter_.Of(compiled, is_tensor_);
      Donate(excerpt, time);
      MORTISE_ASSIGN_OR_RETURN(std::unique_ptr<Group> group,
                               Group::Make(context_, place_, flow_, excerpt));
      if (!group) {
        for (const size_t index : nodes) AddSingle(index);
        return absl::OkStatus();
      }
      Ids inputs, outputs;
      for (const uint64_t value : excerpt.graph.inputs) {
        inputs.push_back(excerpt.ids[value]);
      }
      for (const uint64_t value : excerpt.graph.outputs) {
        outputs.push_back(excerpt.ids[value]);
      }
      ++schedule_.group_count;
      schedule_.held_bytes += std::min(group->held_bytes(), uint64_t{1} << 48);
      AddStep({.group = std::move(group)}, inputs, outputs);
    }
    for (const size_t index : views) AddSingle(index);
    return absl::OkStatus();
  }

  const Context& context_;
  Hardware& place_;
  const Dataflow& flow_;
  const std::vector<bool>& donated_;
  Excerpter excerpter_;
  // These are for each value.
  std::vector<size_t> slot_of_;
  std::vector<size_t> owner_of_;      // Of its memory: itself, unless a view.
  std::vector<size_t> needed_until_;  // For an owner, the time of its last use.
  std::vector<bool> is_tensor_;       // It is needed outside its own group.
  std::vector<bool> is_used_inside_;  // A compiled node of that group takes it.
  int64_t single_count_ = 0;
  Schedule schedule_;
};

}  // namespace

absl::StatusOr<Schedule> MakeSchedule(const Context& context, Hardware& place,
                                      const Program& program,
                                      const std::vector<TensorType>& inputs,
                                      const std::vector<bool>& donated) {
  MORTISE_ASSIGN_OR_RETURN(Dataflow flow,
                           Build(context, place, program, inputs));
  Claims claims(context, place);
  MORTISE_RETURN_IF_ERROR(Fold(context, place, kFoldedFirst, flow));
  MORTISE_RETURN_IF_ERROR(Fuse(context, place, claims, flow));
  MORTISE_RETURN_IF_ERROR(Fold(context, place, UINT64_MAX, flow));
  MORTISE_ASSIGN_OR_RETURN(const std::vector<bool> marks,
                           SelectAndExpand(context, place, claims, flow));
  return Scheduler(context, place, flow, donated).Run(Partition(flow, marks));
}

}  // namespace mortise::host
