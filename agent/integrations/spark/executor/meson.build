agent_sources += files(
  'labels.c',
  'occupancy.c',
  'python.c',
  'python_workers.c',
  'stage_totals.c',
  'tasks.c',
)

embedded_classes += {
  'spark_python_classes': 'spark/executor/JvmpulseSparkPython.java',
  'spark_size_classes': 'spark/executor/JvmpulseSparkSize.java',
  'spark_task_classes': 'spark/executor/JvmpulseSparkTasks.java',
}
