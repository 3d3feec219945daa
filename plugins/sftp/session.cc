#include "session.h"

#include <sys/eventfd.h>

namespace mortise::sftp {
namespace {

using Clock = Context::Clock;

constexpr std::chrono::milliseconds kGlance{50};
// Four times what OpenSSH ever sends.
constexpr uint32_t kLongestReply = 1 << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Connect(
    const Context& context, const Settings& settings,
    std::chrono::milliseconds stall_timeout) {
  std::unique_ptr<Session> session;
  absl::Status status = [&]() -> absl::Status {
    const Context limited = context.WithTimeout(settings.connect_timeout);
    MORTISE_ASSIGN_OR_RETURN(auto channel, Channel::Open(limited, settings));
    session.reset(new Session(std::move(channel), stall_timeout));
    return session->Greet(limited);
  }();
  if (status.ok()) return session;
  MORTISE_RETURN_IF_ERROR(context.Check());
  if (absl::IsDeadlineExceeded(status)) {
    status =
        Error(MORTISE_UNAVAILABLE, "no login within ",
              settings.connect_timeout.count(), " ms (connect_timeout_ms)");
  }
  if (!absl::IsUnavailable(status)) return status;
  return WithPrefix(status,
                    Cat(Printable(settings.host), " port ", settings.port));
}

Session::Session(std::unique_ptr<Channel> channel,
                 std::chrono::milliseconds stall_timeout)
    : channel_(std::move(channel)),
      stall_timeout_(stall_timeout),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

Session::~Session() {
  {
    const std::lock_guard lock(mutex_);
    Fail(Error(MORTISE_UNAVAILABLE, "the connection was closed"));
  }
  if (mover_.joinable()) mover_.join();
}

absl::Status Session::Greet(const Context& context) {
  if (!wake_) return Error(MORTISE_RESOURCE_EXHAUSTED, "too many open files");
  mover_ = std::thread([this] {
    absl::Status ended;
    try {
      ended = MoveBytes();
    } catch (const std::bad_alloc&) {
      ended = Error(MORTISE_UNAVAILABLE, "out of memory");
    }
    const std::lock_guard lock(mutex_);
    Fail(ended);
  });
  MORTISE_ASSIGN_OR_RETURN(
      Fields reply, Await(context, Send(Request(Type::kInit)), Type::kVersion));
  while (reply.ok() && !reply.at_end()) {
    extensions_.emplace(reply.Text());
    reply.Text();  // The version of the extension.
  }
  return absl::OkStatus();
}

Session::Ticket Session::Send(const Request& request) {
  const std::lock_guard lock(mutex_);
  return Queue(request);
}

Session::Ticket Session::Queue(const Request& request) {
  Ticket ticket = std::make_shared<Mailbox>();
  if (!failure_.ok()) return ticket;
  const uint32_t id = next_id_++;
  awaited_[id] = ticket;
  if (outbox_.empty()) Wake();
  PutField(outbox_,
           static_cast<uint32_t>(1 + sizeof id + request.fields.size()));
  outbox_ += static_cast<char>(request.type);
  PutField(outbox_, id);
  outbox_ += request.fields;
  return ticket;
}

absl::StatusOr<Fields> Session::Await(const Context& context,
                                      const Ticket& ticket, Type expected) {
  const Clock::time_point start = Clock::now();
  std::unique_lock lock(mutex_);
  while (!ticket->reply) {
    MORTISE_RETURN_IF_ERROR(failure_);
    // The host's check may wait for a lock of its own.
    lock.unlock();
    const absl::Status ended = context.Check();
    lock.lock();
    if (!ended.ok()) {
      ticket->abandoned = true;
      CloseUnwanted(*ticket);
      return ended;
    }
    if (Clock::now() - std::max(start, heard_at_) > stall_timeout_) {
      Fail(Error(MORTISE_UNAVAILABLE, "the server has been silent for ",
                 stall_timeout_.count(), " ms (stall_timeout_ms)"));
    }
    if (!ticket->reply && failure_.ok()) changed_.wait_for(lock, kGlance);
  }
  Fields fields = *std::move(ticket->reply);
  if (ticket->type == Type::kStatus)
    MORTISE_RETURN_IF_ERROR(ReadStatus(fields));
  if (ticket->type != expected) return Malformed("the wrong kind of reply");
  return fields;
}

absl::Status Session::AwaitStatus(const Context& context,
                                  const Ticket& ticket) {
  return Await(context, ticket, Type::kStatus).status();
}

absl::StatusOr<Attrs> Session::AwaitAttrs(const Context& context,
                                          const Ticket& ticket) {
  MORTISE_ASSIGN_OR_RETURN(Fields reply, Await(context, ticket, Type::kAttrs));
  return ReadAttrs(reply);
}

absl::StatusOr<std::string> Session::AwaitPath(const Context& context,
                                               const Ticket& ticket) {
  MORTISE_ASSIGN_OR_RETURN(Fields reply, Await(context, ticket, Type::kName));
  const uint32_t count = reply.Number32();
  const std::string_view path = reply.Text();
  if (count != 1 || path.empty() || path.find('\0') != path.npos) {
    return Malformed("an impossible path");
  }
  return std::string(path);
}

bool Session::IsOpen() {
  const std::lock_guard lock(mutex_);
  return failure_.ok();
}

bool Session::AnswersSince(const Context& context, Clock::time_point moment) {
  do {
    std::unique_lock lock(mutex_);
    if (!failure_.ok()) return false;
    if (awaited_.empty() || heard_at_ > moment) return true;
    changed_.wait_for(lock, kGlance);
    if (heard_at_ > moment) return failure_.ok();
  } while (context.Check().ok());
  return false;
}

// Runs until the session fails, and gives the cause.
absl::Status Session::MoveBytes() {
  std::string sending;
  std::string_view unsent;
  std::string received;
  for (uint64_t heard = 0;;) {
    const size_t had = received.size();
    const absl::Status exchanged = channel_->Exchange(unsent, received);
    {
      const std::lock_guard lock(mutex_);
      if (channel_->bytes_heard() != heard) heard_at_ = Clock::now();
      heard = channel_->bytes_heard();
      if (received.size() > had) MORTISE_RETURN_IF_ERROR(Deliver(received));
      MORTISE_RETURN_IF_ERROR(failure_);
      MORTISE_RETURN_IF_ERROR(exchanged);
      if (unsent.empty() && !outbox_.empty()) {
        unsent = sending = std::exchange(outbox_, {});
        continue;
      }
    }
    channel_->AwaitWork(wake_.get());
  }
}

// Takes the whole replies from the start of `received`.
absl::Status Session::Deliver(std::string& received) {
  size_t at = 0;
  while (received.size() - at >= 4) {
    const uint32_t size = Fields(received.substr(at, 4)).Number32();
    if (size > kLongestReply) {
      return Error(MORTISE_UNAVAILABLE,
                   "the server sent what is not SFTP, such as a greeting from "
                   "the user's shell: ",
                   Quote(received.substr(at, 40)));
    }
    if (received.size() - at - 4 < size) break;
    Fields reply(received.substr(at + 4, size));
    at += 4 + size;
    const auto type = static_cast<Type>(reply.Number8());
    const auto awaited = awaited_.extract(reply.Number32());
    if (!awaited || !reply.ok()) {
      return Error(MORTISE_UNAVAILABLE,
                   "the server answered what was not asked");
    }
    Mailbox& mailbox = *awaited.mapped();
    mailbox.type = type;
    mailbox.reply = std::move(reply);
    CloseUnwanted(mailbox);
  }
  received.erase(0, at);
  if (at > 0) changed_.notify_all();
  return absl::OkStatus();
}

// The server goes on to open a file for a caller that has stopped waiting.
void Session::CloseUnwanted(Mailbox& mailbox) {
  if (mailbox.abandoned && mailbox.reply && mailbox.type == Type::kHandle) {
    Queue(Request(Type::kClose, mailbox.reply->Text()));
  }
}

void Session::Fail(const absl::Status& cause) {
  failure_.Update(cause);
  changed_.notify_all();
  Wake();
}

void Session::Wake() { eventfd_write(wake_.get(), 1); }

}  // namespace mortise::sftp
