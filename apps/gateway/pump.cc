#include "flit/apps/gateway/pump.h"

namespace flit::apps::gateway {

Pump::Pump(grpc::CompletionQueue& queue, Mailbox mailbox)
    : queue_(queue), thread_([&queue, mailbox = std::move(mailbox)] {
        void* tag = nullptr;
        for (bool ok = false; queue.Next(&tag, &ok);)
          mailbox.Post([tag, ok] { static_cast<Operation*>(tag)->Complete(ok); }).IgnoreError();
      }) {}

}  // namespace flit::apps::gateway
