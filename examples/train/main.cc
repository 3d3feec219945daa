// Trains a classifier of Fashion-MNIST on any device. See docs/training.md.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <iostream>

#include "mortise/host/setup.h"
#include "run.h"

namespace mortise::train {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

struct Flags {
  Settings settings;
  std::string learning_rate;
  HostSetup setup;
  std::vector<std::string> options;
};

void AddFlags(CLI::App& app, Flags& flags) {
  Settings& settings = flags.settings;
  const auto text = [&](const char* name, std::string& value, const char* type,
                        const char* help) {
    return app.add_option(name, value, help)
        ->type_name(type)
        ->capture_default_str();
  };
  const auto number = [&](const char* name, int64_t& value, int64_t least,
                          int64_t most, const char* help) {
    return app.add_option(name, value, help)
        ->type_name("N")
        ->capture_default_str()
        ->check(CLI::Range(least, most).description(""));
  };
  constexpr int64_t kMany = 1'000'000'000'000;
  text("--data", settings.data, "URI",
       "The directory of the gzipped IDX files");
  app.add_flag("--synthetic", settings.synthetic,
               "Train on pictures that are drawn here, and read no data")
      ->excludes("--data");
  text("--model", settings.model, "NAME", "The network")
      ->check(CLI::IsMember({"mlp", "cnn"}));
  text("--device", settings.device, "NAME", "Where to train");
  text("--optimizer", settings.optimizer, "RECIPE",
       "adam or sgd, as in sgd:momentum=0.9");
  text("--schedule", settings.schedule, "RECIPE",
       "Of the learning rate, as in exponential:decay_rate=0.1");
  text("--learning-rate", flags.learning_rate, "RATE",
       "Where the schedule starts (0.003 for adam, 0.03 for sgd)");
  number("--epochs", settings.epochs, 1, 1'000'000, "Passes over the data");
  number("--steps", settings.steps, 0, kMany,
         "Stop early, at this step; the schedule stays as it is")
      ->default_str("");
  number("--batch", settings.batch, 1, 1'000'000,
         "Examples in a step, over all replicas");
  number("--seed", settings.seed, 0, kMany,
         "Decides the first weights and the order of the examples");
  text("--checkpoint", settings.checkpoint, "URI",
       "Save to this file, and resume from it if it exists");
  number("--checkpoint-every", settings.checkpoint_every, 1, kMany,
         "Steps between checkpoints");
  app.add_option("--dso", flags.setup.dsos, "Load this plugin too")
      ->allow_extra_args(false)
      ->type_name("FILE");
  app.add_option("-o,--option", flags.options,
                 "Set a plugin's option; `-o fallback=` forbids fallback")
      ->allow_extra_args(false)
      ->type_name("[SCOPE:]NAME=VALUE");
  app.add_flag("--isolate", flags.setup.isolate,
               "Run plugins in processes of their own");
}

// In one piece, since several processes may share the stream.
void Complain(std::string_view message) {
  std::cerr << Cat("train: ", Printable(message), "\n");
}

int Exit(int code, const absl::Status& status) {
  if (status.ok()) return 0;
  Complain(MessageOf(status));
  return code;
}

absl::Status SetOptions(const Host& host,
                        const std::vector<std::string>& options) {
  for (const std::string& text : options) {
    MORTISE_ASSIGN_OR_RETURN(const OptionFlag flag, ParseOptionFlag(text));
    MORTISE_RETURN_IF_ERROR(host.SetOption(flag.scope, flag.name, flag.value));
  }
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  Flags flags;
  CLI::App app("Train a classifier of Zalando Research's Fashion-MNIST.",
               "train");
  AddFlags(app, flags);
  app.footer(
      "Examples:\n"
      "  train --model=cnn --checkpoint=cnn.safetensors\n"
      "  train --device='parallel(cpu:0,opencl:0)'\n"
      "  mpirun -n 2 train --device='mpi(cpu:0)'");
  // CLI11 would take the next word for the value.
  for (const std::string_view word : std::span(argv, argc)) {
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      Complain(Cat(word, " needs a value"));
      return kWrongUsage;
    }
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    Complain(Cat(error.what(), "; see --help"));
    return kWrongUsage;
  }
  std::string& schedule = flags.settings.schedule;
  if (!flags.learning_rate.empty()) {
    schedule += Cat(schedule.find(':') == schedule.npos ? ":" : ",",
                    "learning_rate=", flags.learning_rate);
  }
  if (const absl::Status status = CheckRecipes(flags.settings); !status.ok()) {
    return Exit(kWrongUsage, status);
  }

  absl::Status discovery;
  const absl::StatusOr<Host> host = SetUpHost(flags.setup, nullptr, &discovery);
  if (!host.ok()) return Exit(kFailure, host.status());
  if (!discovery.ok()) Complain(MessageOf(discovery));
  if (const absl::Status status = SetOptions(*host, flags.options);
      !status.ok()) {
    return Exit(kWrongUsage, status);
  }
  return Exit(kFailure, Train({}, *host, flags.settings));
}

}  // namespace
}  // namespace mortise::train

int main(int argc, char** argv) {
  try {
    return mortise::train::Main(argc, argv);
  } catch (const std::exception& error) {
    mortise::train::Complain(error.what());
    return mortise::train::kFailure;
  }
}
