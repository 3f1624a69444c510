/*
 * Preloaded into a server, this refuses the extension one allocation or thread.
 *
 * HS_REFUSAL_FILE names a file of two integers, which the test writes: a backend's pid, and how
 * many of the extension's requests there are to go up to the one that fails.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct
{
	_Atomic int pid;
	_Atomic int countdown;
} * plan;

__attribute__((constructor)) static void
map_plan(void)
{
	const char *path = getenv("HS_REFUSAL_FILE");
	int file = path ? open(path, O_RDWR) : -1;
	void *mapped = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	if (mapped != MAP_FAILED)
		plan = mapped;
	if (file >= 0)
		close(file);
}

static bool
refuses(const void *caller)
{
	Dl_info library;

	if (plan == NULL || plan->countdown <= 0 || plan->pid != getpid() ||
		!dladdr(caller, &library) || !strstr(library.dli_fname, "/hybrid_sched.so") ||
		plan->countdown-- != 1)
		return false;
	errno = ENOMEM;
	return true;
}

#define INTERPOSE(type, name, failure, parameters, arguments)                                      \
	type name parameters                                                                           \
	{                                                                                              \
		static __typeof__(name) *_Atomic next;                                                     \
                                                                                                   \
		if (next == NULL)                                                                          \
			next = dlsym(RTLD_NEXT, #name);                                                        \
		return refuses(__builtin_return_address(0)) ? (failure) : next arguments;                  \
	}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc reserves its own */
INTERPOSE(void *, malloc, NULL, (size_t size), (size))
INTERPOSE(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
INTERPOSE(void *, mmap, MAP_FAILED,
		  (void *address, size_t size, int access, int flags, int file, off_t offset),
		  (address, size, access, flags, file, offset))
INTERPOSE(int, pthread_create, EAGAIN,
		  (pthread_t * id, const pthread_attr_t *attributes, void *(*body)(void *), void *arg),
		  (id, attributes, body, arg))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
