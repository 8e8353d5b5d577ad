/* What `erase` prints of a request: what this call has done, where `status` has it all. */
#pragma once

#include "cli/key_list.h"
#include "core/report/register.h"

/* `key` is zeroed where the call named a request. `alone` says that it has no other. */
bool erase_print(const struct invocation *call, struct receipt_reader *reader,
                 const struct request *request, struct listed_key key, bool alone,
                 struct error *err);

/* The exit status that the request's state calls for. */
enum status erase_status(const struct request *request);
