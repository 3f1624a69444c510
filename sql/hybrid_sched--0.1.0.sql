\echo Use "CREATE EXTENSION hybrid_sched" to load this file. \quit
