/* The books: which handles are live, and which rules were broken. */
#include "driver.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct object *live;
static atomic_int complaints, calls_until_failure;

void complain(const char *what) {
    fprintf(stderr, "test driver: %s\n", what);
    complaints++;
}

struct object *create(enum kind kind, void *parent, void *inner) {
    struct object *object = malloc(sizeof *object);
    pthread_mutex_lock(&lock);
    *object = (struct object){.kind = kind, .parent = parent, .inner = inner, .next = live};
    live = object;
    pthread_mutex_unlock(&lock);
    return object;
}

void retire(struct object *object) {
    bool found = false;
    pthread_mutex_lock(&lock);
    for (struct object **link = &live; *link;) {
        if ((*link)->parent == object) complain("a handle was destroyed before one made from it");
        if (*link == object) {
            found = true;
            *link = object->next;
        } else {
            link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&lock);
    if (!found) {
        complain("a handle that is not live was destroyed");
        abort();
    }
    if (is_running(object->last_use)) complain("a handle was destroyed while a command used it");
    mark_used(object, NULL);
}

struct object *allocation_at(const void *address) {
    pthread_mutex_lock(&lock);
    struct object *object = live;
    while (object && !(object->kind == MEMORY && object->inner == address)) object = object->next;
    pthread_mutex_unlock(&lock);
    return object;
}

void mark_used(struct object *object, cl_event command) {
    if (command) clRetainEvent(command);
    if (object->last_use) clReleaseEvent(object->last_use);
    object->last_use = command;
}

bool fails_now(void) { return calls_until_failure > 0 && --calls_until_failure == 0; }

/* For tests: makes the `nth` call from now fail. Returns how far off the failure before it was. */
ZE_DLLEXPORT int devclock_test_fail_call(int nth) { return atomic_exchange(&calls_until_failure, nth); }

/* For tests. */
ZE_DLLEXPORT int devclock_test_live_handles(int unused) {
    int count = 0;
    pthread_mutex_lock(&lock);
    for (struct object *object = live; object; object = object->next) count++;
    pthread_mutex_unlock(&lock);
    return count;
}

/* Fails the process if it broke a rule. What a hung launch holds cannot be released yet. */
__attribute__((destructor)) static void audit(void) {
    if (live && profile->fault != HANGS) complain("handles were leaked");
    if (complaints) _exit(97);
}
