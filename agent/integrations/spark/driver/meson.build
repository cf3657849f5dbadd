agent_sources += files('codegen.c', 'generated_code.c', 'identity.c', 'private_text.c', 'stages.c')
embedded_classes += {
  'scala_values_classes': 'spark/driver/JvmpulseScalaValues.java',
  'spark_code_classes': 'spark/driver/JvmpulseSparkCode.java',
  'spark_stage_classes': 'spark/driver/JvmpulseSparkStages.java',
}
