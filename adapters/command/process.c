/* For pipe2 and for posix_spawn's chdir and closefrom. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#include "adapters/command/process.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

enum { READ_END, WRITE_END };
enum { CHUNK_SIZE = 16384, NAP_MS = 20 };

/* The input's read end stays open here too, so that a program that ignores it causes no SIGPIPE. */
struct child_process {
    pid_t pid;
    int input[2];
    int output[2];
    const char *unsent;
    size_t unsent_size;
};

static void close_end(int *end)
{
    if (*end >= 0)
        close(*end);
    *end = -1;
}

static int spawn(const struct process *process, struct child_process *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t ignored_here;

    sigemptyset(&ignored_here);
    sigaddset(&ignored_here, SIGPIPE);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigdefault(&attributes, &ignored_here);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, child->input[READ_END], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, child->output[WRITE_END], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&actions, process->folder);
    const int cause =
        posix_spawnp(&child->pid, process->argv[0], &actions, &attributes, process->argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

static bool start(const struct process *process, struct child_process *child, struct error *err)
{
    const int cause = pipe2(child->input, O_CLOEXEC) || pipe2(child->output, O_CLOEXEC)
                              || fcntl(child->input[WRITE_END], F_SETFL, O_NONBLOCK)
                              || fcntl(child->output[READ_END], F_SETFL, O_NONBLOCK)
                          ? errno
                          : spawn(process, child);

    close_end(&child->output[WRITE_END]);
    if (!cause)
        return true;
    child->pid = 0;
    error_set(err, ERROR_PERMANENT, "could not be started: %s", strerror(cause));
    return error_hint(err, "\"argv\" is run without a shell, in the catalog's folder: give the "
                           "program and each argument as strings of their own.");
}

static void feed(struct child_process *child)
{
    if (child->input[WRITE_END] < 0)
        return;
    const ssize_t written = write(child->input[WRITE_END], child->unsent, child->unsent_size);
    if (written > 0) {
        child->unsent += written;
        child->unsent_size -= (size_t)written;
    }
    if (!child->unsent_size)
        close_end(&child->input[WRITE_END]);
}

static bool drain(struct child_process *child, struct buffer *output, struct error *err)
{
    char chunk[CHUNK_SIZE];
    ssize_t size = -1;

    while (child->output[READ_END] >= 0
           && (size = read(child->output[READ_END], chunk, sizeof chunk)) > 0) {
        buffer_add(output, chunk, (size_t)size);
        if (output->size > PROCESS_OUTPUT_LIMIT)
            return error_set(err, ERROR_PERMANENT, "wrote more than %d MiB",
                             PROCESS_OUTPUT_LIMIT >> 20);
    }
    if (size == 0)
        close_end(&child->output[READ_END]);
    return true;
}

/* Ends when the program does, even if something that it started still holds the pipe. */
static bool converse(struct child_process *child, int64_t timeout_ms, struct buffer *output,
                     int *status, struct error *err)
{
    const int64_t deadline = clock_elapsed_ms() + timeout_ms;

    for (;;) {
        const pid_t ended = waitpid(child->pid, status, WNOHANG);

        if (ended)
            child->pid = 0;
        if (ended < 0)
            return error_set(err, ERROR_PERMANENT, "left no exit status: %s", strerror(errno));
        feed(child);
        if (!drain(child, output, err))
            return false;
        if (ended)
            return true;
        if (clock_elapsed_ms() >= deadline) {
            error_set(err, ERROR_TRANSIENT, "timed out and was killed");
            return error_hint(err, "Raise \"timeout\" or lower \"keys_per_call\" for this store.");
        }
        struct pollfd ends[] = {{child->input[WRITE_END], POLLOUT, 0},
                                {child->output[READ_END], POLLIN, 0}};
        poll(ends, LENGTH(ends), child->output[READ_END] < 0 ? 1 : NAP_MS);
    }
}

static bool judge(int status, struct error *err)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return true;
    if (WIFEXITED(status))
        error_set(err, WEXITSTATUS(status) == EX_TEMPFAIL ? ERROR_TRANSIENT : ERROR_PERMANENT,
                  "exited with status %d", WEXITSTATUS(status));
    else
        error_set(err, ERROR_PERMANENT, "was ended by signal %d", WTERMSIG(status));
    return error_hint(err, "Its stderr is not shown, as it may quote keys. Run it by hand to see.");
}

bool process_run(const struct process *process, const char *input, struct buffer *output,
                 struct error *err)
{
    struct child_process child = {
        .input = {-1, -1}, .output = {-1, -1}, .unsent = input, .unsent_size = strlen(input)};
    int status = 0;
    const bool ok = start(process, &child, err)
                    && converse(&child, process->timeout_ms, output, &status, err)
                    && judge(status, err);

    if (child.pid) {
        kill(-child.pid, SIGKILL);
        kill(child.pid, SIGKILL); /* in case it has left its group */
        waitpid(child.pid, &status, 0);
    }
    for (int end = READ_END; end <= WRITE_END; end++) {
        close_end(&child.input[end]);
        close_end(&child.output[end]);
    }
    return ok;
}
