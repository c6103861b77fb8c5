tercel_layer(inspect USES dla vision)
target_compile_options(tercel_inspect PRIVATE ${TERCEL_LIGHTLY_OPTIMISED})
tercel_embed_text(tercel_inspect page.html)
