#include "run.h"

#include <zlib.h>

#include <cstdio>
#include <numeric>

#include "absl/strings/numbers.h"
#include "learner.h"
#include "progress.h"
#include "training/checkpoint.h"
#include "training/random_stream.h"
#include "training/schedule.h"

namespace mortise::train {
namespace {

using training::Checkpoint;
using training::Metadata;
using training::Optimizer;
using training::RandomStream;
using training::Schedule;

// Reading the loss makes the host wait for the device, so it is done seldom.
constexpr int64_t kStepsPerRead = 50;
constexpr char kStepKey[] = "step";

uLong Crc32(std::string_view bytes, uLong so_far = 0) {
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()),
                 bytes.size());
}

absl::StatusOr<Schedule> ScheduleFor(const Settings& settings, int64_t steps) {
  const bool adam = settings.optimizer.starts_with("adam");
  return Schedule::Parse(settings.schedule,
                         {{"learning_rate", adam ? "0.003" : "0.03"},
                          {"decay_steps", Cat(steps)},
                          {"seed", Cat(settings.seed)}});
}

absl::StatusOr<Examples> ExamplesFor(const Context& context, const Host& host,
                                     const Settings& settings,
                                     std::string_view part) {
  if (settings.synthetic) return DrawExamples(part);
  auto examples = ReadExamples(context, host, settings.data, part);
  if (!absl::IsNotFound(examples.status()) || settings.data != Settings().data)
    return examples;
  return Error(MORTISE_NOT_FOUND, MessageOf(examples.status()),
               "; install Debian's dataset-fashion-mnist, name a copy of it "
               "with --data, or do without by --synthetic");
}

// All that decides the weights after a given number of steps.
struct Course {
  static absl::StatusOr<Course> Create(const Context& context, const Host& host,
                                       const Settings& settings) {
    MORTISE_ASSIGN_OR_RETURN(Examples examples,
                             ExamplesFor(context, host, settings, "train"));
    const int64_t batch = std::min(settings.batch, examples.count());
    const int64_t epoch_steps = (examples.count() + batch - 1) / batch;
    MORTISE_ASSIGN_OR_RETURN(
        Schedule schedule,
        ScheduleFor(settings, settings.epochs * epoch_steps));
    MORTISE_ASSIGN_OR_RETURN(Optimizer optimizer,
                             Optimizer::Parse(settings.optimizer));
    const uLong crc = Crc32(examples.labels, Crc32(examples.pixels));
    Metadata identity = {{"model", settings.model},
                         {"optimizer", optimizer.text()},
                         {"schedule", schedule.text()},
                         {"batch", Cat(batch)},
                         {"seed", Cat(settings.seed)},
                         {"data", Cat(examples.count(), " examples, crc32 ",
                                      absl::Hex(crc, absl::kZeroPad8))}};
    return Course{std::move(examples),  batch,
                  epoch_steps,          std::move(schedule),
                  std::move(optimizer), std::move(identity)};
  }

  Examples examples;
  int64_t batch;
  int64_t epoch_steps;
  Schedule schedule;
  Optimizer optimizer;
  Metadata identity;  // The same in words, for checkpoints.
};

std::vector<int64_t> Shuffled(int64_t count, uint64_t seed, int64_t epoch) {
  RandomStream random(seed, RandomStream::kOrder, epoch);
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count; i > 1; --i) {
    std::swap(order[i - 1], order[random.Below(i)]);
  }
  return order;
}

// Gives the step at which a checkpoint was saved, if it is of this course.
absl::StatusOr<int64_t> StepOf(Metadata stored, const Metadata& identity) {
  int64_t step = 0;
  if (!absl::SimpleAtoi(stored[kStepKey], &step) || step < 0) {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "it has no step, so it is not this program's");
  }
  std::string differences;
  for (const auto& [name, value] : identity) {
    if (stored[name] == value) continue;
    differences +=
        Cat("its ", name, " is ", Quote(stored[name]), ", not '", value, "'; ");
  }
  if (differences.empty()) return step;
  return Error(MORTISE_FAILED_PRECONDITION, differences,
               "repeat its settings, or name another checkpoint");
}

std::string Fallbacks(const Host& host) {
  std::string counts;
  for (const auto& [name, count] : host.Counters()) {
    if (name.find(".fallback.") != name.npos) {
      counts += Cat("\n  ", Printable(name), " ", count);
    }
  }
  return Cat("fallback:", counts.empty() ? " none" : counts);
}

class Run {
 public:
  Run(const Context& context, const Host& host, const Settings& settings,
      const Course& course, const Place& place, Learner& learner)
      : context_(context),
        host_(host),
        settings_(settings),
        course_(course),
        place_(place),
        learner_(learner),
        last_(std::min(settings.steps, settings.epochs * course.epoch_steps)) {}

  absl::Status ToEnd(const Examples& test) {
    MORTISE_RETURN_IF_ERROR(Resume());
    MORTISE_RETURN_IF_ERROR(MeetOtherProcesses(test));
    // Better to learn now than later that the checkpoint cannot be written.
    if (step_ == 0) MORTISE_RETURN_IF_ERROR(Save());

    Progress progress(!leads_, step_, last_);
    const uint64_t replicas = place_.replica_count();
    progress.Say(Cat(settings_.model, " on ", Printable(place_.name()), " (",
                     replicas, replicas == 1 ? " replica" : " replicas",
                     "): ", last_, " steps of ", course_.batch, " examples"));
    if (step_ > 0) progress.Say(Cat("resumed at step ", step_));
    do {
      if (const absl::Status status = FinishEpoch(progress); !status.ok()) {
        return WithPrefix(status, Cat("step ", step_));
      }
      MORTISE_RETURN_IF_ERROR(Evaluate(test, progress));
    } while (step_ < last_);
    progress.Say(Fallbacks(host_));
    return absl::OkStatus();
  }

 private:
  absl::Status Resume() {
    const std::string& uri = settings_.checkpoint;
    if (uri.empty()) return absl::OkStatus();
    const auto checkpoint = Checkpoint::Load(context_, host_, uri);
    if (absl::IsNotFound(checkpoint.status())) return absl::OkStatus();
    MORTISE_RETURN_IF_ERROR(checkpoint.status());
    const auto step = StepOf(checkpoint->metadata(), course_.identity);
    step_ = step.value_or(0);
    return WithPrefix(
        step.ok() ? checkpoint->Restore(context_, place_, learner_.variables())
                  : step.status(),
        Cat("resume from ", Quote(uri)));
  }

  // Processes that saw different files or flags would train nonsense together.
  // This also keeps the leader from saving before all have loaded.
  absl::Status MeetOtherProcesses(const Examples& test) {
    std::string plan =
        Cat(step_, " ", last_, " ", settings_.checkpoint.empty(), " ",
            settings_.checkpoint_every, " ", Crc32(test.labels));
    for (const auto& [name, value] : course_.identity) plan += Cat(" ", value);
    const auto own = static_cast<int32_t>(Crc32(plan));
    OpChain ops(context_, place_);
    MORTISE_ASSIGN_OR_RETURN(
        const std::vector<int32_t> all,
        training::ReadFirstPart<int32_t>(
            ops, ops("AllGather",
                     {training::Replicated<int32_t>(ops, {1}, {own})})));
    if (all != std::vector(all.size(), own)) {
      return Error(MORTISE_FAILED_PRECONDITION,
                   "the processes differ in their flags, their data or their "
                   "checkpoint; this one is at step ",
                   step_);
    }
    MORTISE_ASSIGN_OR_RETURN(
        const std::vector<int32_t> replica,
        training::ReadFirstPart<int32_t>(ops, ops("DeviceId", {})));
    leads_ = replica[0] == 0;
    return absl::OkStatus();
  }

  absl::Status FinishEpoch(Progress& progress) {
    const Examples& examples = course_.examples;
    const std::vector<int64_t> order =
        Shuffled(examples.count(), settings_.seed, step_ / course_.epoch_steps);
    for (bool more = step_ < last_; more;) {
      const auto rest =
          std::span(order).subspan(step_ % course_.epoch_steps * course_.batch);
      const double rate = course_.schedule(step_++);
      MORTISE_RETURN_IF_ERROR(learner_.Step(
          context_, examples,
          rest.first(std::min(std::ssize(rest), course_.batch)), rate));
      more = step_ < last_ && step_ % course_.epoch_steps != 0;
      const bool saves =
          !settings_.checkpoint.empty() &&
          (step_ == last_ || step_ % settings_.checkpoint_every == 0);
      if (more && !saves && step_ % kStepsPerRead != 0) continue;

      MORTISE_ASSIGN_OR_RETURN(const double loss, learner_.TakeLoss(context_));
      if (!std::isfinite(loss)) {
        return Error(MORTISE_OUT_OF_RANGE, "the loss is ", loss,
                     "; try a lower learning rate");
      }
      if (saves) MORTISE_RETURN_IF_ERROR(Save());
      progress.Update(step_, loss, rate);
    }
    return absl::OkStatus();
  }

  absl::Status Save() const {
    if (!leads_ || settings_.checkpoint.empty()) return absl::OkStatus();
    OpChain ops(context_, place_);
    const training::Tensors values =
        training::ReadAll(ops, learner_.variables());
    MORTISE_RETURN_IF_ERROR(ops.status());
    Metadata metadata = course_.identity;
    metadata[kStepKey] = Cat(step_);
    return training::SaveCheckpoint(context_, host_, settings_.checkpoint,
                                    values, std::move(metadata));
  }

  absl::Status Evaluate(const Examples& test, Progress& progress) const {
    MORTISE_ASSIGN_OR_RETURN(const int64_t correct,
                             learner_.CountCorrect(context_, test));
    char percent[16];
    std::snprintf(percent, sizeof percent, "%.2f%%",
                  100.0 * correct / test.count());
    progress.Say(Cat("step ", step_, ": test accuracy ", percent, " (", correct,
                     " of ", test.count(), ")"));
    return absl::OkStatus();
  }

  const Context& context_;
  const Host& host_;
  const Settings& settings_;
  const Course& course_;
  const Place& place_;
  Learner& learner_;
  const int64_t last_;
  int64_t step_ = 0;    // How many have been taken.
  bool leads_ = false;  // This process holds replica 0.
};

}  // namespace

absl::Status CheckRecipes(const Settings& settings) {
  MORTISE_RETURN_IF_ERROR(Optimizer::Parse(settings.optimizer).status());
  return ScheduleFor(settings, 1).status();
}

absl::Status Train(const Context& context, const Host& host,
                   const Settings& settings) {
  MORTISE_ASSIGN_OR_RETURN(const Examples test,
                           ExamplesFor(context, host, settings, "t10k"));
  MORTISE_ASSIGN_OR_RETURN(const Course course,
                           Course::Create(context, host, settings));
  MORTISE_ASSIGN_OR_RETURN(const Place place,
                           host.OpenPlace(context, settings.device));
  MORTISE_ASSIGN_OR_RETURN(
      Learner learner,
      Learner::Create(context, host, place, Networks().at(settings.model),
                      course.optimizer, course.batch, settings.seed));
  return Run(context, host, settings, course, place, learner).ToEnd(test);
}

}  // namespace mortise::train
