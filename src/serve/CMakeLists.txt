tercel_layer(serve USES http vision)
target_compile_options(tercel_serve PRIVATE ${TERCEL_LIGHTLY_OPTIMISED})
tercel_embed_text(tercel_serve page.html openapi.json)
