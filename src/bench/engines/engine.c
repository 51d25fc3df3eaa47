#include "bench/engines/engine.h"

#include <string.h>

const struct engine *const engine_list[ENGINE_COUNT] = { &gromacs_engine, &namd_engine,
                                                         &lammps_engine, &amber_engine };

const struct engine *engine_of_module(const char *module)
{
    for (const char *at = module; *at; at++)
        for (int i = 0; i < ENGINE_COUNT; i++)
            if (g_ascii_strncasecmp(at, engine_list[i]->name, strlen(engine_list[i]->name)) == 0)
                return engine_list[i];
    return NULL;
}
